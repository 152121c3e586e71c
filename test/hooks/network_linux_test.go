package hooks_test

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/writbin"
)

// isolated runs a test in a process of its own, in a network that has only loopback.
func isolated(t *testing.T, test func()) {
	if os.Getenv(builtVariable) != "" {
		raiseLoopback(t)
		test()
		return
	}
	cmd := exec.CommandContext(t.Context(), testkit.Must(os.Executable()), "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), builtVariable+"="+writbin.Path(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		testkit.Need(t, "user and network namespaces", err)
	}
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("%v\n%s", err, output)
	}
}

func raiseLoopback(t *testing.T) {
	for _, device := range testkit.Must(net.Interfaces()) {
		if device.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is up, so this is not a new network", device.Name)
		}
	}
	socket := testkit.Must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	defer unix.Close(socket)
	request := testkit.Must(unix.NewIfreq("lo"))
	request.SetUint16(unix.IFF_UP)
	testkit.Check(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}
