//go:build unix

package hook

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

func TestAnOutcomeThatCannotBeRecordedIsReportedAndBlocksNothing(t *testing.T) {
	d := newDesk(t, "")
	testkit.Check(t, d.bash("ls", nil))
	config := d.config("claude-code")
	config.Connect = func(context.Context, string) (Service, error) { return Service{}, errors.New("the service is down") }
	after := d.event("claude-code", "Bash", object{"command": "ls"}, object{"hook_event_name": "PostToolUse"})
	if err := Run(t.Context(), config, strings.NewReader(after)); !errors.Is(err, ErrNotRecorded) || !strings.Contains(err.Error(), "the service is down") {
		t.Errorf("got %v", err)
	}
}
