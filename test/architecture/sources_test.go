// Package architecture_test holds the repository to the rules that no compiler checks.
package architecture_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const root = "../.."

// A source is a Go file that is not a test. Build constraints are ignored, so every platform's is read.
type source struct {
	path string
	*ast.File
}

func repository(t *testing.T, folders ...string) []source {
	t.Helper()
	return readSources(t, os.DirFS(root), folders...)
}

// sample parses a file that shows a rule at work.
func sample(t *testing.T, text string) []source {
	t.Helper()
	return readSources(t, fstest.MapFS{"sample.go": {Data: []byte("package sample; " + text)}}, ".")
}

func readSources(t *testing.T, files fs.FS, folders ...string) (sources []source) {
	t.Helper()
	for _, folder := range folders {
		err := fs.WalkDir(files, folder, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && name != folder && (entry.Name() == "testdata" || entry.Name()[0] == '.'):
				return fs.SkipDir
			case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
				return nil
			}
			text, err := fs.ReadFile(files, name)
			if err != nil {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
			sources = append(sources, source{name, file})
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(sources) == 0 {
		t.Fatalf("no Go files in %q", folders)
	}
	return sources
}

func unquote(literal *ast.BasicLit) string {
	text, _ := strconv.Unquote(literal.Value)
	return text
}

// calls lists the functions called under a node, as they are written.
func calls(node ast.Node) (names []string) {
	for n := range ast.Preorder(node) {
		if call, ok := n.(*ast.CallExpr); ok {
			names = append(names, types.ExprString(call.Fun))
		}
	}
	return names
}

// under reports whether an import path is one of the roots or below one.
func under(importPath string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(importPath+"/", root+"/") })
}
