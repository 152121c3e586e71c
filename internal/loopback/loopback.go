// Package loopback tells whether a host is this machine.
package loopback

import (
	"net/netip"
	"net/url"
	"strings"
)

// Is reports whether an address, with or without a port, is on this machine. See [IsHost].
func Is(hostPort string) bool { return IsHost((&url.URL{Host: hostPort}).Hostname()) }

// IsHost reports whether a host without a port is "localhost" or a loopback address.
// It resolves no name, since another party may control the answer.
func IsHost(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
