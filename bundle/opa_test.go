package bundle

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writ/writ/internal/testkit"
)

// A workshop is a directory in which the stock opa binary runs. It starts with
// the folder policy and the files key.pem and pub.pem.
type workshop struct {
	*testing.T
	dir string
}

func newWorkshop(t *testing.T, key *PrivateKey, source tree) workshop {
	testkit.NeedProgram(t, "opa")
	w := workshop{t, t.TempDir()}
	testkit.Check(t, os.CopyFS(w.path("policy"), source.fs()))
	testkit.Check(t, key.WriteFiles(w.path("key.pem"), w.path("pub.pem")))
	return w
}

func (w workshop) path(name string) string { return filepath.Join(w.dir, name) }

func (w workshop) write(name string, content []byte) {
	testkit.Check(w, os.WriteFile(w.path(name), content, 0o600))
}

func (w workshop) opa(args ...string) (string, error) {
	command := exec.CommandContext(w.Context(), "opa", args...)
	command.Dir = w.dir
	output, err := command.CombinedOutput()
	return string(output), err
}

func (w workshop) build(args ...string) []byte {
	w.Helper()
	if output, err := w.opa(append([]string{"build", "-o", "out.tar.gz"}, args...)...); err != nil {
		w.Fatalf("opa build: %v\n%s", err, output)
	}
	return testkit.Must(os.ReadFile(w.path("out.tar.gz")))
}

func (w workshop) verify(archive []byte, algorithm string) (string, error) {
	w.write("in.tar.gz", archive)
	return w.opa("build", "-b", "in.tar.gz", "-o", "checked.tar.gz", "--verification-key", "pub.pem", "--signing-alg", algorithm)
}

func awkwardTree() tree {
	return sampleTree().
		with("writ/text/data.json", `{"😀":"<&>\u2028\b","\uff5e":[1.0,1e400,-0]}`).
		with("writ/yaml/data.yaml", "on: 2020-01-01\n1: [0x10, 1.50]\n")
}

func TestStockOPABothWays(t *testing.T) {
	keys := keysByAlgorithm()
	keys["PS512"] = rsaKey()
	for algorithm, key := range keys {
		t.Run(algorithm, func(t *testing.T) {
			w := newWorkshop(t, key, awkwardTree())

			theirs := w.build("-b", "policy", "--signing-key", "key.pem", "--signing-alg", algorithm)
			b, err := Verify(bytes.NewReader(theirs), key.Public())
			testkit.Check(t, err)
			if data := readTree(b.Files)["data.json"]; b.Sequence != 7 || !strings.Contains(data, "123456789012345678901234567890") {
				t.Errorf("sequence %d, data %s", b.Sequence, data)
			}

			ours := testkit.Must(Build(awkwardTree().fs(), key, Release{})).Archive
			if output, err := w.verify(ours, key.Public().Algorithm()); err != nil {
				t.Errorf("opa refuses our bundle: %s", output)
			}
			changed := unpack(ours).with("writ/limits/data.json", "{}").archive()
			if output, _ := w.verify(changed, key.Public().Algorithm()); !strings.Contains(output, "digest mismatch") {
				t.Errorf("opa does not check our signature: %s", output)
			}
		})
	}
}

func TestStockOPABuildsFromAnyPath(t *testing.T) {
	w := newWorkshop(t, trustedKey, sampleTree())
	for _, path := range []string{"./policy/", w.path("policy"), "../" + filepath.Base(w.dir) + "/policy"} {
		if _, err := verify(w.build("-b", path, "--signing-key", "key.pem", "--signing-alg", "EdDSA")); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestStockOPABundlesThatAreRefused(t *testing.T) {
	w := newWorkshop(t, trustedKey, sampleTree())
	w.write("exp.json", []byte(`{"exp":1000000000}`))
	w.write("nbf.json", []byte(`{"nbf":99999999999}`))
	const sign = " --signing-key key.pem --signing-alg EdDSA"
	for _, c := range []struct {
		flags   string
		kind    error
		mention string
	}{
		{"", ErrUnsigned, ""},
		{"--signing-key pub.pem --signing-alg HS256", ErrAlgorithm, "shared secret"},
		{"--claims-file exp.json" + sign, ErrExpired, "2001-09-09"},
		{"--claims-file nbf.json" + sign, ErrNotYetValid, "nbf"},
		{"-t wasm -e writ/decision" + sign, ErrUnsupported, "wasm"},
		{"-t plan -e writ/decision" + sign, ErrUnsupported, "plan"},
	} {
		_, err := verify(w.build(strings.Fields("-b policy " + c.flags)...))
		wantError(t, err, c.kind, c.mention)
	}
}

func TestUnsignedMetadataThatStockOPAAcceptsIsRefused(t *testing.T) {
	w := newWorkshop(t, trustedKey, sampleTree())
	files := unpack(w.build("-b", "policy", "--signing-key", "key.pem", "--signing-alg", "EdDSA"))
	archive := files.with(".manifest", `{"metadata":{"unsigned":true},`+files[".manifest"][1:]).archive()
	if output, err := w.verify(archive, "EdDSA"); err != nil {
		t.Logf("this opa refuses it too: %s", output)
	}
	_, err := verify(archive)
	wantError(t, err, ErrMalformed, `duplicate key "metadata"`)
}
