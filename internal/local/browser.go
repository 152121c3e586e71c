package local

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// show opens a private file that leads on to the sign-in link, since other users can read a command's arguments.
func (c controlClient) show(ctx context.Context, requestID string) error {
	command := browserCommand()
	if command == nil {
		return nil
	}
	if got, err := c.try(ctx, controlRequest{Show: requestID}); err != nil || got.status != http.StatusCreated {
		return err
	}
	page := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(c.dir, signInFile)), "/")}
	cmd := exec.Command(command[0], append(command[1:], page.String())...)
	cmd.SysProcAttr = detached()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot open a browser: %w", err)
	}
	go cmd.Wait() //nolint:errcheck // This only reaps the process.
	return nil
}

// browserCommand returns nil where there is no screen, or where BROWSER is "none".
func browserCommand() []string {
	switch chosen := os.Getenv("BROWSER"); {
	case chosen == "none":
		return nil
	case chosen != "":
		return []string{chosen}
	case runtime.GOOS == "darwin":
		return []string{"open"}
	case runtime.GOOS == "windows":
		return []string{"rundll32", "url.dll,FileProtocolHandler"}
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		return nil
	}
	return []string{"xdg-open"}
}
