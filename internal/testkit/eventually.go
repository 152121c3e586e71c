package testkit

import (
	"testing"
	"time"
)

// Eventually polls until a condition holds, and ends the test if that takes over a minute.
// It is for another process, a file or a socket. Wait for anything else by an event or with synctest.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
