package architecture_test

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// refusalCodes maps each literal that is declared as, or converted to, a finite.Code to its file.
func refusalCodes(sources []source) map[string]string {
	codes := map[string]string{}
	for _, file := range sources {
		for node := range ast.Preorder(file.File) {
			var kind ast.Expr
			var values []ast.Expr
			switch node := node.(type) {
			case *ast.ValueSpec:
				kind, values = node.Type, node.Values
			case *ast.CallExpr:
				kind, values = node.Fun, node.Args
			}
			if kind == nil {
				continue
			}
			if name := types.ExprString(kind); name != "finite.Code" && (name != "Code" || file.Name.Name != "finite") {
				continue
			}
			for _, value := range values {
				if literal, ok := value.(*ast.BasicLit); ok && literal.Kind == token.STRING && unquote(literal) != "" {
					codes[unquote(literal)] = file.path
				}
			}
		}
	}
	return codes
}

func TestTheManualExplainsEveryRefusalCodeOnce(t *testing.T) {
	page, err := os.ReadFile(root + "/docs/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Refusal codes")
	unexplained := refusalCodes(repository(t, "."))
	for _, code := range regexp.MustCompile("`([A-Z_]+)`(?:,| \\|)").FindAllStringSubmatch(table, -1) {
		if unexplained[code[1]] == "" {
			t.Errorf("docs/protocol.md lists %s twice, or no package declares it", code[1])
		}
		delete(unexplained, code[1])
	}
	for code, file := range unexplained {
		t.Errorf("%s declares %s; give it a row, with its meaning and remedy, under Refusal codes in docs/protocol.md", file, code)
	}
}

func TestRefusalCodesAreNoticed(t *testing.T) {
	codes := refusalCodes(sample(t, `const (A finite.Code = "A"; B = finite.Code("B"); C Code = "C"; D = "D")`))
	if got := slices.Sorted(maps.Keys(codes)); !slices.Equal(got, []string{"A", "B"}) {
		t.Errorf("found %q", got)
	}
}
