package migrate

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/ledger"
	"github.com/writ/writ/internal/store"
)

// The records that format 1 kept outside missions.
var (
	bundleKey    = store.Key{Kind: "bundle", ID: "head"}
	archiveKey   = store.Key{Kind: "bundleArchive", ID: "head"}
	discoveryKey = store.Key{Kind: "discovery", ID: "head"}
	probeKey     = store.Key{Kind: "readiness", ID: "probe"}
	gateCountKey = store.Key{Kind: "mcp-entries", ID: "count"}
)

const kindGate = "mcp-record"

// A ledgerMigration moves one ledger's records into its chain.
type ledgerMigration struct {
	tx    Transaction
	chain ledger.Chain
}

func migrateLedger(ctx context.Context, tx Transaction, name string, kept keptCalls) error {
	m := ledgerMigration{tx, ledger.Chain{Ledger: name}}
	for entry, err := range journalLines(ctx, tx, m.journal()) {
		if err == nil {
			entry, err = ledger.ExportLine(name, m.chain.Seq+1, entry)
		}
		if err == nil {
			err = m.chain.Add(entry)
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", m.chain.Seq+1, err)
		}
	}
	switch {
	case strings.HasPrefix(name, "bundle:"):
		return m.moveCounted(ctx, bundleKey, archiveKey)
	case strings.HasPrefix(name, "discovery:"):
		return m.moveCounted(ctx, discoveryKey)
	case name == "readiness":
		return m.move(ctx, "", jsontext.Value("{}"), nil, probeKey)
	case strings.HasPrefix(name, "mcp:"):
		return m.moveGateRecords(ctx, kept)
	}
	return nil
}

func (m *ledgerMigration) journal() string { return ledger.Journal(m.chain.Ledger) }

// move appends a value to the chain, and deletes the old records.
func (m *ledgerMigration) move(ctx context.Context, id string, value jsontext.Value, attachment []byte, old ...store.Key) error {
	batch, err := m.chain.Migrate(id, value, attachment)
	if err != nil {
		return err
	}
	for _, key := range old {
		batch.Writes = append(batch.Writes, store.Write{Key: key})
	}
	return m.tx.Commit(ctx, batch)
}

// moveCounted moves a record that has the length of its journal, and checks that length. A second key is its attachment's.
func (m *ledgerMigration) moveCounted(ctx context.Context, keys ...store.Key) error {
	reading, err := m.tx.Read(ctx, m.journal(), keys)
	if err != nil {
		return err
	}
	var old struct {
		Entries uint64         `json:"entries"`
		Rest    jsontext.Value `json:",embed"`
	}
	if err := json.Unmarshal(reading.Values[0], &old); err != nil {
		return fmt.Errorf("its head record is missing or damaged: %w", err)
	}
	if old.Entries != m.chain.Seq {
		return fmt.Errorf("the journal ends with entry %d, but its head record has entry %d", m.chain.Seq, old.Entries)
	}
	var attachment []byte
	if len(keys) > 1 {
		attachment = reading.Values[1]
	}
	return m.move(ctx, "", old.Rest, attachment, keys...)
}

func (m *ledgerMigration) moveGateRecords(ctx context.Context, kept keptCalls) error {
	for row, err := range store.Rows(ctx, m.tx, kindGate, m.journal()) {
		if err != nil {
			return err
		}
		key := store.Key{Kind: kindGate, ID: row.ID}
		switch m.chain.Ledger {
		case resultsLedger:
			err = kept.move(ctx, m.tx, row)
		case plansLedger:
			if err = moveSharedBudget(ctx, m.tx, row); err == nil {
				err = m.move(ctx, row.ID, row.Value, nil, key)
			}
		default:
			err = m.move(ctx, row.ID, row.Value, nil, key)
		}
		if err != nil {
			return fmt.Errorf("record %q: %w", row.ID, err)
		}
	}
	return m.tx.Write(ctx, m.journal(), []store.Write{{Key: gateCountKey}})
}
