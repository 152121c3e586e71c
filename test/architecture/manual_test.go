package architecture_test

import (
	"os"
	"strings"
	"testing"

	"github.com/writ/writ/engine/finite"
)

// protocolPage returns the part of docs/protocol.md that follows a line.
func protocolPage(t *testing.T, after string) string {
	t.Helper()
	page, err := os.ReadFile(root + "/docs/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, found := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), "\n"+after+"\n")
	if !found {
		t.Fatalf("docs/protocol.md has no line %q", after)
	}
	return rest
}

func TestTheManualsCommandsAreAccepted(t *testing.T) {
	now := finite.Q(1)
	state, err := finite.NewState(finite.NewContract("m", finite.Q(500), finite.Q(1_900_000_000_000), []string{"refund"}, []string{"orders"}))
	if err != nil {
		t.Fatal(err)
	}
	lines, _, _ := strings.Cut(protocolPage(t, "```jsonl"), "```")
	for line := range strings.Lines(lines) {
		command, err := finite.ParseCommand([]byte(line), finite.VerdictOptional)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if verdict := finite.VerdictOf(command); verdict != nil {
			*verdict = finite.Allowed(now)
		}
		if err := state.Apply(command, now); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	if state.Summary.Spent != finite.Q(20) {
		t.Errorf("the example spent %s, want 20", state.Summary.Spent)
	}
}
