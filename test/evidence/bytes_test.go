package evidence

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/writ/writ/internal/testkit"
)

// secret is the part of an address that no escape changes.
const secret, address = "quintessa", "quintessa@example.com"

// traces counts the secret in all the bytes of a store, in any case, and in base64 too.
func traces(t *testing.T, place string) (count int) {
	var all []byte
	if isPostgres(place) {
		all = decodedDump(t, place)
	} else {
		// Closing a descriptor in this process would drop SQLite's locks.
		all = tool(t, nil, "cat", testkit.Must(filepath.Glob(place+"*"))...)
	}
	for _, lead := range []string{"", "x", "xx"} {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(lead + secret))
		count += bytes.Count(all, []byte(encoded[2*len(lead):len(encoded)-1]))
	}
	return count + bytes.Count(bytes.ToLower(all), []byte(secret))
}

// decodedDump returns a dump, and then each of its values out of hex and, if it is compressed, out of that.
func decodedDump(t *testing.T, place string) []byte {
	dump := tool(t, nil, "pg_dump", "--format=plain", place)
	decoder := testkit.Must(zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, dictionary(t))))
	defer decoder.Close()
	all := slices.Clone(dump)
	for _, found := range regexp.MustCompile(`\\\\x([0-9a-f]+)`).FindAllSubmatch(dump, -1) {
		value := testkit.Must(hex.DecodeString(string(found[1])))
		if all = append(all, value...); bytes.HasPrefix(value, []byte{0x28, 0xb5, 0x2f, 0xfd}) {
			all = testkit.Must(decoder.DecodeAll(value, all))
		}
	}
	testkit.Contains(t, string(all), `"kind":"mission"`)
	return all
}

// dictionary reads the constant from the store's source, since nothing exports it.
func dictionary(t *testing.T) []byte {
	files := token.NewFileSet()
	for node := range ast.Preorder(testkit.Must(parser.ParseFile(files, "../../engine/postgres/compress.go", nil, 0))) {
		if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].Name == "dictionary" {
			found := types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
			testkit.Check(t, types.CheckExpr(files, nil, token.NoPos, spec.Values[0], &found))
			return []byte(constant.StringVal(found.Types[spec.Values[0]].Value))
		}
	}
	t.Fatal("the store has no dictionary")
	return nil
}
