package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/internal/stores"
)

type auditVerifyFlags struct {
	db, bundles              string
	heads, keys, checkpoints []string
	partial, redacted, json  bool
}

func newAuditVerifyCommand() *cobra.Command {
	var flags auditVerifyFlags
	cmd := &cobra.Command{
		Use:   "verify EXPORT | --db FILE|URL",
		Short: "Check an export or a store, and print the head of each mission and ledger",
		Long: `Check every hash and link, and that the engine would accept each accepted command again. For a
store, also compare its records, such as each grant's spending, with its journals. It stops at
the first bad entry. EXPORT may be - for standard input.

Whoever can write to the store can cut a journal short or write it anew, and leave a valid
chain. To detect that, pass --key, which checks the signed checkpoints and says how many entries
are not signed yet. After a change of key, give both keys. Without checkpoints, keep the printed
heads somewhere else, and pass them back with --head.

It needs room for a copy of the records in the temporary directory.

It exits with 1 if the record does not verify, and with 2 if it cannot be read.`,
		Example: "  writ audit verify journal.jsonl --key checkpoint.pub\n  writ audit verify --db writ.db --head sha256:...",
		RunE:    flags.verify,
	}
	cmd.Flags().StringVar(&flags.db, "db", "", readDBUsage)
	cmd.Flags().StringArrayVar(&flags.heads, "head", nil, "fail unless a verified entry has this `HASH` (repeatable)")
	cmd.Flags().StringArrayVar(&flags.keys, "key", nil, "fail unless the public key in this `FILE` signed the checkpoints (repeatable)")
	cmd.Flags().StringArrayVar(&flags.checkpoints, "checkpoint", nil, "with --key, fail unless the record has the checkpoint in this `FILE` (repeatable)")
	cmd.Flags().BoolVar(&flags.partial, "partial", false, "with --key, accept an export of some missions")
	cmd.Flags().BoolVar(&flags.redacted, "redacted", false, "accept content that is missing with no erasure on record")
	cmd.Flags().StringVar(&flags.bundles, "bundles", "", "write the archives of the bundles into this `DIR`")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print one line of JSON for each mission, ledger and restore")
	return cmd
}

func (f *auditVerifyFlags) verify(cmd *cobra.Command, args []string) error {
	if len(args) > 1 || (len(args) == 1) == (f.db != "") {
		return usagef("name one export, or a store with --db")
	}
	if f.partial && f.db != "" {
		return usagef("--partial is for an export; a store has all its missions")
	}
	verifier, err := f.verifier()
	if err != nil {
		return err
	}
	out, progress := newPrinter(cmd.OutOrStdout()), newProgressLine(cmd.ErrOrStderr())
	show := func(value any, format string, args ...any) {
		progress.erase()
		if f.json {
			_ = out.jsonLine(value) // the last Flush reports a failure to write
		} else {
			out.linef(format, args...)
		}
		_ = out.Flush()
	}
	hasCheckpoints := false
	verifier.OnProgress = func(entries uint64) { progress.update("%d entries", entries) }
	verifier.OnMission = func(h audit.Head) { show(h, "%s  mission %q, %s", h.Hash, h.Mission, entriesText(h.Entries)) }
	verifier.OnLedger = func(h audit.LedgerHead) {
		hasCheckpoints = hasCheckpoints || h.Ledger == "checkpoints"
		show(h, "%s  ledger %q, %s", h.Hash, h.Ledger, entriesText(h.Entries))
	}
	verifier.OnPruned = func(p audit.Pruned) {
		show(p, "%s  mission %q, %s, pruned to %s by %q", p.Prev, p.Mission, entriesText(p.Seq-1), p.File, p.By)
	}
	verifier.OnRestore = func(r audit.Restore) {
		show(r, "%s at %s: %s", map[bool]string{false: "restored", true: "moved"}[r.Moved], r.Time.Format(time.RFC3339), r.Cause)
	}
	totals, err := f.check(cmd, args, verifier)
	if progress.erase(); err != nil {
		return answerNoToFault(err)
	}
	if !f.json {
		printVerified(out, totals)
	}
	if len(f.keys) > 0 {
		signed := signedSummary{totals.Checkpoints, totals.SignedAt, totals.Unsigned, f.partial}
		show(signed, "%s", signed)
	} else if hasCheckpoints && !f.json {
		out.linef("its checkpoints were not checked; pass --key")
	}
	return out.Flush()
}

func printVerified(out printer, totals audit.Totals) {
	out.linef("verified %s in %s", entriesText(totals.Entries), counted(totals.Missions, "mission", "missions"))
	if totals.Erased > 0 {
		out.linef("the content of %s is erased", entriesText(totals.Erased))
	}
	if totals.Missing > 0 {
		out.linef("the content of %s is missing, with no erasure on record", entriesText(totals.Missing))
	}
	if totals.Pruned > 0 {
		out.linef("the entries of %s can be verified only in their exports", counted(totals.Pruned, "pruned mission", "pruned missions"))
	}
}

type signedSummary struct {
	Checkpoints uint64    `json:"checkpoints"`
	SignedAt    time.Time `json:"signedAt"`
	Unsigned    uint64    `json:"unsigned"`
	partial     bool
}

func (s signedSummary) String() string {
	after := "no entry lies after that"
	switch {
	case s.Unsigned > 0 && s.partial:
		// The export may lack a mission's last checkpoint, so these can be older.
		after = counted(s.Unsigned, "entry is", "entries are") + " not signed, and could have been written at any time"
	case s.Unsigned > 0:
		after = counted(s.Unsigned, "entry lies after that, and is", "entries lie after that, and are") + " not signed"
	}
	return fmt.Sprintf("signed by %s, the last at %s; %s", counted(s.Checkpoints, "checkpoint", "checkpoints"), s.SignedAt.Format(time.RFC3339), after)
}

func (f *auditVerifyFlags) verifier() (audit.Verifier, error) {
	verifier := audit.Verifier{Heads: f.heads, Partial: f.partial, Redacted: f.redacted}
	for _, path := range f.keys {
		key, err := audit.ReadPublicKey(path)
		if err != nil {
			return verifier, err
		}
		verifier.Keys = append(verifier.Keys, key)
	}
	for _, path := range f.checkpoints {
		note, err := os.ReadFile(path)
		if err != nil {
			return verifier, err
		}
		verifier.Kept = append(verifier.Kept, string(note))
	}
	if f.bundles == "" {
		return verifier, nil
	}
	verifier.OnBundle = func(b audit.Bundle) error {
		return os.WriteFile(filepath.Join(f.bundles, fmt.Sprintf("%d-%.12s.tar.gz", b.Sequence, b.Hash[len("sha256:"):])), b.Archive, 0o600)
	}
	return verifier, os.MkdirAll(f.bundles, 0o700)
}

func (f *auditVerifyFlags) check(cmd *cobra.Command, args []string, verifier audit.Verifier) (audit.Totals, error) {
	switch {
	case f.db != "":
		store, err := stores.OpenReadOnly(cmd.Context(), f.db)
		if err != nil {
			return audit.Totals{}, err
		}
		defer store.Close()
		return verifier.Store(cmd.Context(), store)
	case args[0] == "-":
		return verifier.Export(cmd.Context(), cmd.InOrStdin())
	}
	file, err := os.Open(args[0])
	if err != nil {
		return audit.Totals{}, err
	}
	defer file.Close()
	totals, err := verifier.Export(cmd.Context(), file)
	if err != nil {
		err = fmt.Errorf("%s: %w", args[0], err)
	}
	return totals, err
}
