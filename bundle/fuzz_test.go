package bundle

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"testing"

	opabundle "github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/util"
	"pgregory.net/rapid"

	"github.com/writ/writ/internal/testkit"
)

// FuzzArchive mutates the tar stream of a signed bundle: whatever still verifies
// must hold the same files.
func FuzzArchive(f *testing.F) {
	testkit.DoNotMinimize(f)
	// The fuzzer's workers are processes, which must agree on the key.
	key := testkit.Must(newPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	signed := sampleTree().with("writ/x/data.yaml", "a: &x [1.5, é]\nb: *x\n").signed(key)
	want := testkit.Must(Verify(bytes.NewReader(signed.archive()), key.Public()))
	for _, files := range []tree{signed, signed.with("../a.rego", module), signed.without(signaturesFile)} {
		f.Add(testkit.Must(io.ReadAll(testkit.Must(gzip.NewReader(bytes.NewReader(files.archive()))))))
	}
	f.Add(signed.archive())
	// A new gzip writer for each input would cost more than the check.
	zipper := testkit.Must(gzip.NewWriterLevel(nil, gzip.NoCompression))
	f.Fuzz(func(t *testing.T, input []byte) {
		var zipped bytes.Buffer
		zipper.Reset(&zipped)
		testkit.Must(zipper.Write(input))
		testkit.Check(t, zipper.Close())
		for _, archive := range [][]byte{input, zipped.Bytes()} {
			got, err := Verify(bytes.NewReader(archive), key.Public())
			if err == nil && (got.Digest != want.Digest || !maps.Equal(readTree(got.Files), readTree(want.Files))) {
				t.Fatalf("verified other content: %v", readTree(got.Files))
			}
		}
	})
}

// FuzzCanonical requires that a data file which is accepted hashes as OPA hashes it.
func FuzzCanonical(f *testing.F) {
	testkit.DoNotMinimize(f)
	for _, seed := range []string{
		`{"b":[1.0,-0,1e400,null,true],"a":{"\ud83d\ude00":"<\u2028\b\u007f>","\uff5e":""}}`,
		"a: &x {k: 0x10, 1: 1e3, t: 2020-01-01, 2.5: ~}\nb: {<<: *x, k: !!binary aGk=}\n",
		"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if got, err := canonical("data.yaml", file); err == nil {
			if want, err := opaHash(got); err != nil || want != hashOf(got) {
				t.Fatalf("OPA hashes the canonical form %s differently (%v)", got, err)
			}
			// After a byte-order mark, bad bytes are replaced before they are parsed.
			if want, err := opaHash(file); err == nil && want != hashOf(got) && !bytes.ContainsAny(file[:1], "\xef\xfe\xff") {
				t.Fatalf("OPA reads something other than %s", got)
			}
		}
	})
}

func opaHash(file []byte) (string, error) {
	var value any
	if err := util.Unmarshal(file, &value); err != nil {
		return "", err
	}
	hash, err := testkit.Must(opabundle.NewSignatureHasher(opabundle.SHA256)).HashFile(value)
	return hex.EncodeToString(hash), err
}

func TestCanonicalJSONHashesAsOPADoes(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab\"\\/<&\x00\b\f\n\x1f\x7f\u2028\u2029\uff5e\ufffd😀")), 0, 4, -1)
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		literal := rapid.SampledFrom([]any{nil, true, json.Number("1.0"), json.Number("-0"), json.Number("1E+400")})
		if depth == 0 {
			return rapid.OneOf(literal, text.AsAny())
		}
		inner := value(depth - 1)
		return rapid.OneOf(inner, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(text, inner, 0, 4).AsAny())
	}
	values := value(3)
	for seed := range 1000 {
		// The outer keys are out of order, so that members are moved.
		file := []byte(`{"z":` + string(testkit.Must(json.MarshalIndent(values.Example(seed), "", " "))) + `,"\uff5e":0,"😀":1,"a":2}`)
		if got := testkit.Must(canonicalJSON(file)); hashOf(got) != testkit.Must(opaHash(file)) {
			t.Fatalf("%s became %s", file, got)
		}
	}
}
