package bundle

import (
	"archive/tar"
	"bytes"
	"runtime"
	"testing"
)

// OPA signs no sizes, so only the hash can show that a huge file is not the one signed.
func TestAChangedFileOfUnsignedSizeIsNotHeldInMemory(t *testing.T) {
	const name, mebibytes = "writ/decision.rego", 32
	signed := sampleTree().signed(trustedKey, func(c *claims) {
		for i := range c.Files {
			c.Files[i].Size = 0
		}
	})
	archive := signed.without(name).archive(&tar.Header{Name: name, Size: mebibytes << 20})
	archive = append(archive, bytes.Repeat(gzipped(make([]byte, 1<<20)), mebibytes+1)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := verify(archive)
	runtime.ReadMemStats(&after)
	wantError(t, err, ErrTampered, "was changed")
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("a %d-byte archive allocated %d bytes", len(archive), allocated)
	}
}
