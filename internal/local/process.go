package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// serviceFlag starts a program as the service. One that does not call [Main] rejects it as unknown.
const serviceFlag = "--local-service"

// Main returns at once, unless this process was started as a directory's service. Then it serves, and exits.
func Main() {
	if len(os.Args) != 4 || os.Args[1] != serviceFlag {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Whoever started the service may not be there to read its line.
	signal.Ignore(syscall.SIGPIPE)
	s, err := start(ctx, os.Args[2], os.Args[3])
	failure := ""
	if err != nil && !errors.Is(err, errLocked) {
		failure = err.Error()
	}
	fmt.Printf("%q\n", failure)
	if err == nil {
		s.run(ctx)
	}
	stop()
	os.Exit(0)
}

// spawn returns once a new service is ready, or has found that another one runs.
func spawn(ctx context.Context, dir, listen string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, serviceFlag, dir, listen)
	cmd.Dir, cmd.SysProcAttr = dir, detached()
	// The service outlives its starter, whose variables may hold credentials.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return !slices.Contains([]string{"TMPDIR", "TMP", "TEMP", "SYSTEMROOT", "TZ", "GOCOVERDIR"}, name)
	})
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start the service of %s: %w", dir, err)
	}
	defer context.AfterFunc(ctx, func() { output.Close() })()
	line, _ := bufio.NewReader(output).ReadString('\n')
	go cmd.Wait() //nolint:errcheck // This only reaps the process.
	failure, err := strconv.Unquote(strings.TrimSpace(line))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("the service of %s ended as it started; %s may say why", dir, filepath.Join(dir, logFile))
	case failure != "":
		return fmt.Errorf("cannot start the service of %s: %s", dir, failure)
	}
	return nil
}

// binaryID changes when the file that spawn would start does.
func binaryID() string {
	program, _ := os.Executable()
	info, err := os.Stat(program)
	if err != nil {
		return ""
	}
	return fmt.Sprint(program, info.Size(), info.ModTime().UnixNano())
}
