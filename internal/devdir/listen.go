package devdir

import (
	"fmt"
	"net"

	"github.com/writ/writ/internal/loopback"
)

// CheckListen refuses an address that other machines could reach.
func CheckListen(address string) error {
	if host, _, err := net.SplitHostPort(address); err != nil || !loopback.IsHost(host) {
		return fmt.Errorf("a development server listens only on a loopback address and port, such as 127.0.0.1:0, not on %q", address)
	}
	return nil
}
