package devdir

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// CheckListen refuses an address that other machines could reach.
func CheckListen(address string) error {
	if host, _, err := net.SplitHostPort(address); err != nil || !IsLoopback(host) {
		return fmt.Errorf("a development server listens only on a loopback address and port, such as 127.0.0.1:0, not on %q", address)
	}
	return nil
}

// IsLoopback reports whether a host, without its port, is this machine. It resolves no name.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
