package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/engine/internal/checkpoint"
	"github.com/writ/writ/engine/internal/restore"
	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/durable"
)

// checkNotBehind holds all missions if the store lacks the last checkpoint that this signer saw, or the one in the copy.
func (s *Signer) checkNotBehind(ctx context.Context, round *Round) error {
	copied, err := s.readCopy()
	if err != nil {
		return err
	}
	for _, note := range slices.Compact([]string{s.last, copied}) {
		if note == "" {
			continue
		}
		known, err := checkpoint.Parse(note)
		if err != nil {
			return fmt.Errorf("%s: %w; name a file that is for this alone", s.copy, err)
		}
		stored, err := checkpoint.Record(s.store).At(ctx, known.Number)
		if err != nil {
			return err
		}
		if stored == note {
			continue
		}
		hash := chain.Hash([]byte(note))
		cause := fmt.Sprintf("it lacks checkpoint %d, which was signed at %s", known.Number, known.Time.Format(time.RFC3339))
		if isNew, err := restore.RecordLoss(ctx, s.store, known.Time, hash, cause); err != nil {
			return err
		} else if isNew {
			round.Behind = append(round.Behind, cause)
		}
		if s.copy != "" {
			// It is the only proof of what was lost.
			if err := writeNote(fmt.Sprintf("%s.lost-%d-%.8s", s.copy, known.Number, strings.TrimPrefix(hash, "sha256:")), note); err != nil {
				return err
			}
		}
		if s.last = ""; note == copied {
			if err := os.Remove(s.copy); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	// Another signer may have been killed while it held them.
	return restore.FinishHolding(ctx, s.store)
}

func (s *Signer) readCopy() (string, error) {
	if s.copy == "" {
		return "", nil
	}
	note, err := os.ReadFile(s.copy)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return string(note), err
}

// updateCopy notes the store's last checkpoint, if this key signed it, and brings the copy up to date.
func (s *Signer) updateCopy(ctx context.Context) error {
	latest, err := checkpoint.Record(s.store).Read(ctx)
	if err != nil {
		return err
	}
	// Ed25519 is deterministic, so signing the text again shows whether this key signed it.
	text, _, _ := strings.Cut(latest.Value, "\n\n")
	if own, err := s.key.sign(text + "\n"); err == nil && own == latest.Value && numberOf(own) > numberOf(s.last) {
		s.last = own
	}
	copied, err := s.readCopy()
	if err != nil || s.copy == "" || numberOf(s.last) <= numberOf(copied) {
		return err
	}
	return writeNote(s.copy, s.last)
}

func numberOf(note string) uint64 {
	if parsed, err := checkpoint.Parse(note); err == nil {
		return parsed.Number
	}
	return 0
}

func writeNote(path, note string) error {
	err := durable.Write(path, func(file *os.File) error {
		_, err := file.WriteString(note)
		return err
	})
	if err != nil {
		return fmt.Errorf("copy the checkpoint to %s: %w", path, err)
	}
	return nil
}
