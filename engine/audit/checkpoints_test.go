package audit_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/audit"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/memstore"
	"github.com/writ/writ/internal/testkit"
)

func TestGuarantee9EachCheckpointHasItsNumberAndTheHashOfTheOneBefore(t *testing.T) {
	private, public := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "pub")
	testkit.Check(t, audit.GenerateKey("test", private, public))
	signer := testkit.Must(note.NewSigner(strings.TrimSpace(string(testkit.Must(os.ReadFile(private))))))
	signed := func(number, year int, previous string) string {
		text := fmt.Sprintf("writ checkpoint %d\ntime %d-01-01T00:00:00Z\nprevious sha256:%x\n", number, year, sha256.Sum256([]byte(previous)))
		return string(testkit.Must(note.Sign(&note.Note{Text: text}, signer)))
	}
	verify := func(notes ...string) (audit.Totals, error) {
		var export, link string
		for i, text := range notes {
			body := fmt.Sprintf(`{"ledger":"checkpoints","seq":%d,"type":"checkpoint","value":%s%s`, i+1, testkit.Must(json.Marshal(text)), link)
			hash := fmt.Sprintf(`"sha256:%x"`, sha256.Sum256([]byte(body)))
			export, link = export+body+`,"hash":`+hash+"}\n", `,"prev":`+hash
		}
		return audit.Verifier{Keys: []audit.PublicKey{testkit.Must(audit.ReadPublicKey(public))}}.Export(t.Context(), strings.NewReader(export))
	}
	first := signed(1, 2030, "")
	// The second signer's clock is behind.
	testkit.Equal(t, "the latest signature", testkit.Must(verify(first, signed(2, 2029, first))).SignedAt, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	wantFault(t, testkit.ErrorOf(verify(first, signed(3, 2031, first))), "does not follow")
	wantFault(t, testkit.ErrorOf(verify(first, signed(2, 2031, signed(1, 2020, "")))), "does not follow")
}

// signedMissions returns a store whose missions "a" and "m" are signed. The second is closed.
func signedMissions(t *testing.T) (*memstore.Store, []audit.PublicKey) {
	store, key := memstore.New(), newKeyPair(t)
	e := testkit.NewEngine(engine.Config{Store: store})
	for _, mission := range []string{"a", "m"} {
		testkit.Must(e.CreateMission(t.Context(), testkit.Owner, finite.NewContract(mission, finite.Q(1), finite.Q(1<<50), []string{"a"}, []string{"r"})))
	}
	testkit.Must(e.Apply(t.Context(), testkit.Owner, "m", &finite.SetMissionState{State: finite.Closed}))
	signAll(t, audit.NewSigner(store, key.private, ""))
	return store, key.public
}

func TestGuarantee9APrunedMissionStandsOnlyForTheEntriesThatWereSigned(t *testing.T) {
	store, keys := signedMissions(t)
	whole, verifier := exported(t, store), audit.Verifier{Keys: keys}
	var end audit.Pruned
	testkit.Must(audit.Pruning{Dir: t.TempDir(), OnMission: func(p audit.Pruned) { end = p }}.Run(t.Context(), store))
	lines := exported(t, store)
	testkit.Equal(t, "pruned", testkit.Must(verifyLines(t.Context(), verifier, lines)).Pruned, 1)

	rest, last := lines[:len(lines)-1], lines[len(lines)-1]
	forged := resealed(strings.Replace(last, end.Prev, "sha256:"+strings.Repeat("0", 64), 1))
	wantFault(t, testkit.ErrorOf(verifyLines(t.Context(), verifier, slices.Concat(rest, []string{forged}))), "signed another hash")
	wantFault(t, testkit.ErrorOf(verifyLines(t.Context(), verifier, slices.Concat(whole, []string{last}))), "out of turn")
}

func TestGuarantee9ASignedMissionDoesNotComeTwice(t *testing.T) {
	store, keys := signedMissions(t)
	lines := exported(t, store)
	wantFault(t, testkit.ErrorOf(verifyLines(t.Context(), audit.Verifier{Keys: keys}, slices.Concat(lines, lines[1:2]))), "out of turn")
}

func TestALedgerThatIsNotYetSignedDoesNotFailAPartialVerification(t *testing.T) {
	store, keys := signedMissions(t)
	testkit.Check(t, audit.Hold(t.Context(), store))
	totals := testkit.Must(verifyLines(t.Context(), audit.Verifier{Keys: keys, Partial: true}, exported(t, store)))
	testkit.Equal(t, "unsigned: the hold of one mission, and the ledger's two entries", totals.Unsigned, 3)
}
