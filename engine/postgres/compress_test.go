package postgres

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"testing"
)

func TestEveryEntryDecompressesToItself(t *testing.T) {
	long := bytes.Repeat([]byte("x"), 1<<20)
	for _, entry := range [][]byte{{}, {0}, []byte(dictionary), long, frameStart, compress([]byte("a frame")), slices.Concat(frameStart, long)} {
		if got := decompress(compress(entry)); !bytes.Equal(got, entry) {
			t.Errorf("%.40q came back as %.40q", entry, got)
		}
	}
}

func TestTheDictionaryIsThatOfFormat2(t *testing.T) {
	if got := fmt.Sprintf("%.8x", sha256.Sum256([]byte(dictionary))); got != "1e85cd6b925f9c8f" {
		t.Errorf("its digest is %s, so stored entries could not be read", got)
	}
}

func BenchmarkCompress(b *testing.B) {
	export, err := os.ReadFile("../../test/fixture/testdata/format2.jsonl")
	if err != nil {
		b.Fatal(err)
	}
	lines := bytes.Split(export, []byte("\n"))
	entry := lines[slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte(`"via":"begin"`)) })]
	for b.Loop() {
		compress(entry)
	}
	b.ReportMetric(float64(len(compress(entry)))/float64(len(entry)), "packed/whole")
}
