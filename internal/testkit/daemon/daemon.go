// Package daemon runs another project's server on loopback for the length of a test.
package daemon

import (
	"bytes"
	"net"
	"os/exec"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

// Start runs a program with the arguments that configure gives for an address, and
// returns that address once it takes connections. Without the program the test is
// skipped, or fails if CI is "true".
func Start(t testing.TB, program string, configure func(address string) (args []string)) string {
	t.Helper()
	path := testkit.NeedProgram(t, program)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	var log bytes.Buffer
	cmd := exec.Command(path, configure(address)...)
	cmd.Stdout, cmd.Stderr = &log, &log
	listener.Close()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if <-exited; t.Failed() {
			t.Logf("log of %s:\n%s", program, log.Bytes()[max(0, log.Len()-4000):])
		}
	})
	testkit.Eventually(t, program+" listens on "+address, func() bool {
		select {
		case <-exited:
			t.Fatalf("%s ended early", program)
		default:
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}
