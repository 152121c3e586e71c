package audit

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/checkpoint"
	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/ledger"
)

// A checkpointLine has, in an export of some missions, a checkpoint that lists one of them.
type checkpointLine struct {
	Note string `json:"checkpoint"`
}

func isCheckpointLine(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"checkpoint":`)) }

// Export writes a store's checkpoints, missions, ledgers and bundles, one entry a line. If missions
// are named it writes those, the last checkpoint of each, and the bundles that decided them.
//
// It checks no entry, so that a damaged journal can still be taken away and examined, but
// it stops with a [*Fault] where a gap in the store's rows would make it write one twice.
func Export(ctx context.Context, store engine.Store, to io.Writer, only ...string) (err error) {
	e := exporter{store: store, out: bufio.NewWriterSize(to, 1<<16)}
	if len(only) > 0 {
		err = e.some(ctx, only)
	} else {
		err = eachJournal(ctx, store, e.mission, e.ledger)
	}
	// Even after an error, the output ends with a whole line.
	if flushed := e.out.Flush(); err == nil {
		return flushed
	}
	return err
}

type exporter struct {
	store engine.Store
	out   *bufio.Writer
	// usedLabels are those of the policies that decided the exported missions. It is nil in an export of everything.
	usedLabels labelSet
}

func (e *exporter) some(ctx context.Context, missions []string) error {
	var ledgers []string
	for after := ledger.Journal("bundle"); ; {
		found, err := e.store.Journals(ctx, after, 1)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			break
		}
		if name, _ := ledger.NameOf(found[0]); !isBundleLedger(name) {
			break
		}
		after, ledgers = found[0], append(ledgers, found[0])
	}
	if err := e.checkpointsOf(ctx, slices.Concat(missions, ledgers)); err != nil {
		return err
	}
	e.usedLabels = labelSet{}
	for mission, err := range selectMissions(ctx, e.store, missions) {
		if err == nil {
			err = e.mission(ctx, mission)
		}
		if err != nil {
			return err
		}
	}
	for _, journal := range ledgers {
		name, _ := ledger.NameOf(journal)
		if err := e.ledger(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) checkpointsOf(ctx context.Context, journals []string) error {
	signed, err := checkpoint.ReadSigned(ctx, e.store, journals)
	if err != nil {
		return err
	}
	var numbers []uint64
	for _, journal := range signed {
		if journal.Checkpoint > 0 {
			numbers = append(numbers, journal.Checkpoint)
		}
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		note, err := checkpoint.Record(e.store).At(ctx, number)
		if err == nil {
			err = e.value(checkpointLine{note})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) mission(ctx context.Context, mission string) error {
	if pruned, err := prunedLine(ctx, e.store, mission); err != nil {
		return err
	} else if pruned != nil {
		return e.line(pruned)
	}
	// An entry may have been erased since the end was found. Read on after any erased one, to include its erasure.
	for written, erased := uint64(0), true; erased; {
		erased = false
		for line, err := range journalLines(ctx, e.store, mission, written) {
			if err == nil {
				err = e.line(line)
			}
			if err != nil {
				return err
			}
			if written++; e.usedLabels != nil {
				e.usedLabels.addLine(line)
			}
			erased = erased || !chain.HasContent(line) && bytes.Contains(line, []byte(`"contentHash":`))
		}
	}
	return checkNotPruned(ctx, e.store, mission)
}

func (e *exporter) ledger(ctx context.Context, name string) error {
	var bundles []Bundle
	for line, err := range exportLines(ctx, e.store, ledger.Journal(name), 0) {
		if err == nil {
			err = e.line(line)
		}
		if err != nil {
			return err
		}
		if isBundleLedger(name) {
			bundles = appendActivated(bundles, line)
		}
	}
	for _, bundle := range bundles {
		if e.usedLabels != nil && !e.usedLabels[bundle.Revision] {
			continue
		}
		archive, err := ledger.KeptAttachment(ctx, e.store, name, bundle.Hash)
		if err == nil {
			err = e.value(bundleLine{bundle.Hash, archive})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) value(value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return e.line(line)
}

func (e *exporter) line(line []byte) error {
	_, err := fmt.Fprintf(e.out, "%s\n", line)
	return err
}
