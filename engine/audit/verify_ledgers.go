package audit

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/checkpoint"
	"github.com/writ/writ/engine/internal/restore"
	"github.com/writ/writ/internal/ledger"
)

// A LedgerHead is the end of a verified ledger: a journal outside every mission, such as that of the bundles in force.
type LedgerHead struct {
	Ledger  string `json:"ledger"`
	Entries uint64 `json:"entries"`
	// Hash stands for the whole ledger up to here.
	Hash string `json:"head"`
}

func (v *verification) extendLedger(ctx context.Context, chain *ledger.Chain, line []byte) (err error) {
	if err := chain.Add(line); err != nil {
		return &Fault{Ledger: chain.Ledger, Seq: chain.Seq + 1, Reason: err.Error()}
	}
	delete(v.unseenHeads, chain.Hash)
	if chain.Seq == 1 {
		v.Ledgers++
	}
	switch {
	case chain.Ledger == checkpoint.Ledger:
		entry, _ := ledger.Parse[string](line) // A damaged line then fails the check of its signature.
		err = v.readCheckpoint(ctx, entry.Value, chain.Seq)
		if fault, ok := errors.AsType[*Fault](err); ok {
			fault.Ledger, fault.Seq = chain.Ledger, chain.Seq
		}
		return err
	case chain.Ledger == restore.Ledger:
		if err := v.readRestore(line); err != nil {
			return &Fault{Ledger: chain.Ledger, Seq: chain.Seq, Reason: err.Error()}
		}
	case isBundleLedger(chain.Ledger):
		v.pendingBundles = appendActivated(v.pendingBundles, line)
	}
	return v.checkSigned(ctx, ledger.Journal(chain.Ledger), chain.Seq, chain.Hash, "")
}

func (v *verification) reportLedgers() {
	for _, name := range slices.Sorted(maps.Keys(v.ledgers)) {
		if chain := v.ledgers[name]; v.OnLedger != nil && chain.Seq > 0 {
			v.OnLedger(LedgerHead{Ledger: name, Entries: chain.Seq, Hash: chain.Hash})
		}
	}
}

// readLedgerLine takes a line of an export. Ledgers are few, so all of them are kept to the end.
func (v *verification) readLedgerLine(ctx context.Context, line []byte) error {
	var claimed struct {
		Ledger string `json:"ledger"`
	}
	_ = json.Unmarshal(line, &claimed) // Chain.Add reports a damaged line.
	if v.ledgers[claimed.Ledger] == nil {
		v.ledgers[claimed.Ledger] = &ledger.Chain{Ledger: claimed.Ledger}
	}
	return v.extendLedger(ctx, v.ledgers[claimed.Ledger], line)
}

func (v *verification) readLedger(ctx context.Context, store engine.Store, name string) error {
	chain := &ledger.Chain{Ledger: name}
	v.ledgers[name] = chain
	catchUp := func(length uint64) error {
		for line, err := range exportLines(ctx, store, ledger.Journal(name), chain.Seq) {
			if err != nil || chain.Seq >= length {
				return err
			}
			if err := v.extendLedger(ctx, chain, line); err != nil {
				return err
			}
		}
		return nil
	}
	if err := catchUp(math.MaxUint64); err != nil {
		return err
	}
	difference, err := chain.Compare(ctx, store, catchUp)
	if err != nil {
		return err
	}
	if difference != "" {
		return &Fault{Ledger: name, Reason: difference}
	}
	return v.readArchives(ctx, store, name)
}
