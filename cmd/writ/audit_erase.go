package main

import (
	"cmp"
	"fmt"
	"io"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/postgres"
	"github.com/writ/writ/internal/stores"
	"github.com/writ/writ/internal/textfile"
)

// removalFlags are those that erase and prune share.
type removalFlags struct {
	db, by    string
	age       time.Duration
	yes, json bool
}

func (f *removalFlags) addTo(cmd *cobra.Command, ageUsage string) {
	cmd.Flags().StringVar(&f.db, "db", "", writeDBUsage)
	cmd.Flags().Var(durationFlag{&f.age}, "older-than", ageUsage)
	cmd.Flags().StringVar(&f.by, "by", "", "the `NAME` that goes on record (default: your login)")
	cmd.Flags().BoolVar(&f.yes, "yes", false, "make the change, which cannot be undone (default: only show it)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON, one line for each item")
}

func (f *removalFlags) who() string {
	if current, err := user.Current(); err == nil {
		return cmp.Or(f.by, current.Username)
	}
	return f.by
}

func (f *removalFlags) open(cmd *cobra.Command) (stores.Store, error) {
	if f.yes {
		return openToChange(cmd.Context(), f.db, stores.Open)
	}
	return openToRead(cmd.Context(), f.db)
}

// warnOfDataInFiles says what may be left in the store's files.
func (f *removalFlags) warnOfDataInFiles(cmd *cobra.Command, store stores.Store, removed uint64) error {
	unscrubbed, err := store.NeedsScrub(cmd.Context())
	if _, onServer := store.(*postgres.Store); onServer && f.yes && removed > 0 {
		cmd.PrintErrln("No query or dump has it now. The server's files do until you run VACUUM FULL ANALYZE writ_entries, writ_state, and its log until that is recycled.")
	} else if unscrubbed && !f.yes {
		cmd.PrintErrln("An earlier run was cut short, so what it removed may still be in the store's files. Run this with --yes.")
	}
	return err
}

type auditEraseFlags struct {
	removalFlags
	containing []string
}

func newAuditEraseCommand() *cobra.Command {
	var flags auditEraseFlags
	cmd := &cobra.Command{
		Use:   "erase --db FILE|URL (--containing TEXT | --older-than DURATION) [--yes]",
		Short: "Erase payloads, results and whatever quotes them",
		Long: `Show the calls that hold a text or are older than some age, and with --yes erase their payloads,
results, reasons and notes, and the keys and values of their facts and limits. The erasure goes
on record without the text. Hashes, totals and restrictions stay as they are. If it is cut
short, run it again.

A text is found in upper or lower case, and through the escapes of JSON, URLs and HTML, but not
inside base64 or compressed data. C-12 also finds C-123, while '"C-12"' finds only that whole
JSON string. Use --containing - to keep the text out of your shell's history.

A SQLite file is written anew, which needs room for two more copies, and calls wait meanwhile.
PostgreSQL's files keep the content until VACUUM FULL. Backups and exports are not reached.

It exits with 1 if something that was chosen stays. That is so for a call or request that is
still open, and for what is in the hash chain, such as an id, until the mission is pruned.`,
		Example: "  writ audit erase --db writ.db --containing pat@example.com\n  writ audit erase --db writ.db --older-than 90d --yes",
		Args:    arguments(),
		RunE:    flags.erase,
	}
	flags.addTo(cmd, "choose the calls that are older than this, such as 90d")
	cmd.Flags().StringArrayVar(&flags.containing, "containing", nil, "choose the calls that hold this `TEXT`, of at least 3 characters (repeatable); - reads a text from each line of standard input")
	return cmd
}

func (f *auditEraseFlags) erase(cmd *cobra.Command, _ []string) error {
	if (len(f.containing) == 0) == (f.age == 0) {
		return usagef("give either --containing TEXT or --older-than DURATION")
	}
	if err := f.readTexts(cmd.InOrStdin()); err != nil {
		return err
	}
	store, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer store.Close()
	out := newPrinter(cmd.OutOrStdout())
	defer out.Flush()
	erasure := audit.Erasure{Containing: f.containing, OlderThan: f.age, By: f.who(), OnFinding: func(found audit.Finding) { f.print(out, found) }}
	var longer []string
	if !f.json && !f.yes {
		erasure.OnLongerWord = func(word string) {
			if len(longer) < 5 && !slices.Contains(longer, word) {
				longer = append(longer, word)
			}
		}
	}
	var totals audit.ErasureTotals
	if f.yes {
		totals, err = erasure.Run(cmd.Context(), store)
	} else {
		totals, err = erasure.Plan(cmd.Context(), store)
	}
	if err != nil {
		return answerNoToFault(err)
	}
	if longer != nil {
		out.linef("the text is also part of longer words, such as %q; to choose only a whole JSON string, put double quotes in the text", longer)
	}
	switch {
	case f.json:
	case totals.Erased == 0:
		out.linef("there is nothing to erase")
	case f.yes:
		out.linef("erased the content of %s", entriesText(totals.Erased))
	default:
		out.linef("this would erase the content of %s; pass --yes to do it", entriesText(totals.Erased))
	}
	if totals.Pruned > 0 && !f.json {
		out.linef("the exports of %s were not searched; writ audit verify names those files", counted(totals.Pruned, "pruned mission", "pruned missions"))
	}
	if err := cmp.Or(out.Flush(), f.warnOfDataInFiles(cmd, store, totals.Erased)); err != nil || totals.StillOpen+totals.InChain == 0 {
		return err
	}
	return answerNo(fmt.Errorf("%s cannot be erased: %d still open, %d in the chain. What is in a mission's chain goes when the mission is pruned",
		entriesText(totals.StillOpen+totals.InChain), totals.StillOpen, totals.InChain))
}

// readTexts replaces --containing - with the lines of standard input.
func (f *auditEraseFlags) readTexts(stdin io.Reader) error {
	if !slices.Contains(f.containing, "-") {
		return nil
	}
	f.containing = slices.DeleteFunc(f.containing, func(text string) bool { return text == "-" })
	saved, err := io.ReadAll(stdin)
	if err != nil {
		return err
	}
	lines, err := textfile.Decode(saved)
	for line := range strings.Lines(string(lines)) {
		if text := strings.TrimSpace(line); text != "" {
			f.containing = append(f.containing, text)
		}
	}
	return err
}

func (f *auditEraseFlags) print(out printer, found audit.Finding) {
	if f.json {
		_ = out.jsonLine(found) // the last Flush reports a failure to write
		return
	}
	where := fmt.Sprintf("mission %q", found.Mission)
	if found.Ledger != "" {
		where = fmt.Sprintf("ledger %q", found.Ledger)
	}
	const most = 10
	numbers := strings.ReplaceAll(strings.Trim(fmt.Sprint(found.Entries[:min(len(found.Entries), most)]), "[]"), " ", ", ")
	if len(found.Entries) > most {
		numbers += fmt.Sprintf(" and %d more", len(found.Entries)-most)
	}
	noun := "entries"
	if len(found.Entries) == 1 {
		noun = "entry"
	}
	label := map[audit.Fate]string{audit.Erased: "erase", audit.StillOpen: "open", audit.InChain: "stays"}[found.Fate]
	out.linef("%-5s  %s, %s %s: %s", label, where, noun, numbers, found.What)
	for _, fact := range found.Facts {
		out.linef("       the fact %q loses the value that this call gave it, and a rule that reads that denies", fact)
	}
}
