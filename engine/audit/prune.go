package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/state"
	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/durable"
	"github.com/writ/writ/internal/store"
)

// Pruned is all that stays of a mission that was pruned: one more link of its chain.
type Pruned struct {
	Mission string `json:"pruned"`
	// Seq is one more than the number of entries that went, and Prev the hash of the last of those.
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	By   string    `json:"by"`
	// File is the name of the export that has the entries, and FileHash the SHA-256 of that.
	File     string `json:"file"`
	FileHash string `json:"fileHash"`
	Prev     string `json:"prev"`
	Hash     string `json:"hash,omitzero"`
}

func isPrunedLine(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"pruned":`)) }

// prunedLine returns nil unless the mission was pruned.
func prunedLine(ctx context.Context, from engine.Reader, mission string) ([]byte, error) {
	reading, err := from.Read(ctx, mission, []store.Key{state.PrunedKey})
	if err != nil {
		return nil, err
	}
	return reading.Values[0], nil
}

func checkNotPruned(ctx context.Context, from engine.Reader, mission string) error {
	pruned, err := prunedLine(ctx, from, mission)
	if pruned != nil {
		return fmt.Errorf("mission %.300q was pruned while it was being read; try again", mission)
	}
	return err
}

func parsePruned(line []byte) (pruned Pruned, err error) {
	if err := json.Unmarshal(line, &pruned, json.RejectUnknownMembers(true)); err != nil {
		return pruned, &Fault{Mission: pruned.Mission, Reason: fmt.Sprintf("not the end of a pruned mission: %.300s", err.Error())}
	}
	if chain.Check(line, nil, "") != nil || pruned.Seq < 2 || !hashForm.MatchString(pruned.Prev) {
		return pruned, &Fault{Mission: pruned.Mission, Seq: pruned.Seq, Reason: chain.ErrAltered.Error()}
	}
	return pruned, nil
}

// A Pruning moves closed missions out of a store that may be in use, into exports.
//
// It removes a mission only once its export is synced and verified. One that has grown meanwhile
// stays until the next run. Each leaves a [Pruned] line, so its id stays taken and checkpoints still verify.
type Pruning struct {
	// Dir is where the exports go. It must exist.
	Dir string
	// OlderThan spares missions that were closed more recently.
	OlderThan time.Duration
	// By goes on record. The default is "host".
	By string
	// OnMission, if set, is told of each mission. In a plan it has no file.
	OnMission func(Pruned)
}

// missionsPerFile bounds memory, and the number of missions that one damaged journal keeps from being pruned.
const missionsPerFile = 1000

// Plan finds the missions that [Pruning.Run] would remove, counts them, and changes nothing.
func (p Pruning) Plan(ctx context.Context, from engine.Store) (missions uint64, err error) {
	err = p.choose(ctx, from, func(chosen []Pruned) error {
		for _, mission := range chosen {
			p.report(mission, &missions)
		}
		return nil
	})
	return missions, err
}

// Run prunes, scrubs the store's files, and counts the missions. If it is cut short, run it again.
func (p Pruning) Run(ctx context.Context, from engine.Remover) (missions uint64, err error) {
	err = p.choose(ctx, from, func(chosen []Pruned) error { return p.exportAndRemove(ctx, from, chosen, &missions) })
	return missions, errors.Join(err, from.Scrub(ctx))
}

func (p Pruning) report(pruned Pruned, count *uint64) {
	if *count++; p.OnMission != nil {
		p.OnMission(pruned)
	}
}

func (p Pruning) choose(ctx context.Context, from engine.Store, use func([]Pruned) error) error {
	if isFormat1(from) {
		return errors.New("the store has format 1; upgrade it before you prune it")
	}
	if info, err := os.Stat(p.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%q is not a directory; make it, on a disk that lasts", p.Dir)
	}
	now, err := clockOf(ctx, from)
	if err != nil {
		return err
	}
	var chosen []Pruned
	for row, err := range store.Rows(ctx, from, state.KindHead, "") {
		if err != nil {
			return err
		}
		head, err := state.Decode[state.Head](state.KindHead, row.Mission, row.Value)
		if err != nil {
			return err
		}
		if head.State != finite.Closed || p.OlderThan > 0 && !head.Time.Less(finite.Millis(now.Add(-p.OlderThan))) {
			continue
		}
		if chosen = append(chosen, Pruned{Mission: row.Mission, Seq: head.Seq + 1, Time: now, By: cmp.Or(p.By, "host"), Prev: head.Hash}); len(chosen) == missionsPerFile {
			if err := use(chosen); err != nil {
				return err
			}
			chosen = nil
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	return use(chosen)
}

func (p Pruning) exportAndRemove(ctx context.Context, from engine.Remover, chosen []Pruned, count *uint64) error {
	name := fmt.Sprintf("pruned-%s-%s.jsonl", chosen[0].Time.Format("20060102T150405Z"), strings.ToLower(rand.Text()[:8]))
	path := filepath.Join(p.Dir, name)
	verified, hash, err := exportDurably(ctx, from, path, chosen)
	if err != nil {
		return fmt.Errorf("export to %s, so those missions stay: %w", p.Dir, err)
	}
	before := *count
	for _, pruned := range chosen {
		// One that has grown since, as by a refusal, is left for the next time.
		if verified[pruned.Mission] != (Head{Mission: pruned.Mission, Entries: pruned.Seq - 1, Hash: pruned.Prev}) {
			continue
		}
		pruned.File, pruned.FileHash = name, hash
		if err := removeMission(ctx, from, &pruned); err == nil {
			p.report(pruned, count)
		} else if !errors.Is(err, engine.ErrConflict) {
			return fmt.Errorf("mission %.300q: %w", pruned.Mission, err)
		}
	}
	if *count == before {
		return os.Remove(path) // Nothing in the store names it.
	}
	return nil
}

// exportDurably returns the heads that the file verifies to, and its hash.
func exportDurably(ctx context.Context, from engine.Store, path string, chosen []Pruned) (verified map[string]Head, hash string, err error) {
	missions := make([]string, len(chosen))
	for i := range chosen {
		missions[i] = chosen[i].Mission
	}
	verified = map[string]Head{}
	sum := sha256.New()
	err = durable.Write(path, func(file *os.File) error {
		if err := cmp.Or(Export(ctx, from, file, missions...), file.Sync()); err != nil {
			return err
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		_, err := Verifier{OnMission: func(head Head) { verified[head.Mission] = head }}.Export(ctx, io.TeeReader(file, sum))
		return err
	})
	return verified, fmt.Sprintf("sha256:%x", sum.Sum(nil)), err
}

func removeMission(ctx context.Context, from engine.Remover, pruned *Pruned) error {
	object, err := json.Marshal(pruned)
	if err != nil {
		return err
	}
	var line []byte
	line, pruned.Hash = chain.Seal(object, nil)
	return from.Commit(ctx, engine.Batch{
		Mission: pruned.Mission, After: pruned.Seq - 1, Entries: [][]byte{line},
		Writes: []engine.Write{{Key: state.PrunedKey, Value: line}}, Removal: &engine.Removal{Kinds: state.Kinds()},
	})
}
