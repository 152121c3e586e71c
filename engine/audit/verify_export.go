package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/replay"
	"github.com/writ/writ/internal/ledger"
)

// MaxLineBytes, 96 MiB, is the longest line of an export. It has room for the largest kept result in base64.
const MaxLineBytes = engine.MaxKeptBytes * 3 / 2

// ErrEmpty means that an export has no entries, as when the command that was to write it failed.
var ErrEmpty = errors.New("the export holds no entries, so there is nothing to verify")

// Export checks what [Export] wrote, however it was saved.
func (v Verifier) Export(ctx context.Context, export io.Reader) (Totals, error) {
	return v.run(ctx, func(run *verification) error { return run.readExport(ctx, export) })
}

func (v *verification) readExport(ctx context.Context, export io.Reader) error {
	var number uint64
	for line, err := range replay.Parse(linesOf(export)) {
		if number++; err == nil {
			err = v.readLine(ctx, line)
		}
		if fault, ok := errors.AsType[*Fault](err); ok {
			fault.Line = number
		}
		if err != nil {
			return err
		}
	}
	if v.reportMission(); len(v.Heads) == 0 && v.Entries+v.Ledgers+v.Pruned == 0 {
		return ErrEmpty
	}
	return nil
}

func linesOf(export io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		text := bufio.NewReaderSize(transform.NewReader(export, unicode.BOMOverride(transform.Nop)), 1<<16)
		for {
			line, err := nextLine(text)
			last := err != nil
			if errors.Is(err, io.EOF) {
				err = nil
			}
			if !yield(bytes.TrimSpace(line), err) || last {
				return
			}
		}
	}
}

// nextLine is ReadBytes with a limit. A Scanner would search a long line again after every read.
func nextLine(text *bufio.Reader) (line []byte, err error) {
	for {
		part, err := text.ReadSlice('\n')
		if line = append(line, part...); len(line) > MaxLineBytes {
			return nil, &Fault{Reason: fmt.Sprintf("not a journal entry: it is longer than %d MiB", MaxLineBytes>>20)}
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (v *verification) readLine(ctx context.Context, line replay.Line) error {
	switch {
	case len(line.Text) == 0:
		return nil
	case v.Entries == 0 && bytes.HasPrefix(line.Text, []byte("SQLite format 3\x00")):
		return errors.New("it is a SQLite database, not an export; use --db")
	case ledger.IsLine(line.Text):
		return v.readLedgerLine(ctx, line.Text)
	case isBundleLine(line.Text):
		return v.readBundleLine(line.Text)
	case isCheckpointLine(line.Text):
		var read checkpointLine
		_ = json.Unmarshal(line.Text, &read) // A damaged line then fails the check of its signature.
		return v.readCheckpoint(ctx, read.Note, 0)
	case isPrunedLine(line.Text):
		v.reportMission()
		v.head = Head{}
		return v.readPruned(ctx, line.Text)
	case line.Err != nil:
		return unreadableLineFault(line.Text, v.head, line.Err)
	case line.Entry.Mission != v.head.Mission:
		v.reportMission()
	}
	return v.extend(ctx, line.Entry)
}
