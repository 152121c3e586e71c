package architecture_test

import (
	"go/ast"
	"path"
	"regexp"
	"slices"
	"testing"
)

var registeringCall = regexp.MustCompile(`^(\w+\.(Must)?Register\w*|http\.Handle\w*|flag\.\w+|promauto\.New\w+|expvar\.\w+)$`)

// registrations finds what would act on the whole process as soon as a package is imported.
func registrations(sources []source) (found []string) {
	functions := map[[2]string]*ast.FuncDecl{}
	for _, file := range sources {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil {
				functions[[2]string{path.Dir(file.path), function.Name.Name}] = function
			}
		}
	}
	for _, file := range sources {
		for _, spec := range file.Imports {
			// time/tzdata only gives package time a fallback for a machine with no zone database.
			name := unquote(spec.Path)
			forEffect := spec.Name != nil && spec.Name.Name == "_" && name != "embed" && name != "time/tzdata"
			if forEffect || under(name, "expvar", "net/http/pprof") {
				found = append(found, file.path+" imports "+name+", which registers itself")
			}
		}
		var reached []string
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); !ok {
				reached = append(reached, calls(declaration)...)
			} else if function.Recv == nil && function.Name.Name == "init" {
				found = append(found, file.path+" has an init function")
			}
		}
		// Follow the variables' initializers through the package's own functions.
		for i := 0; i < len(reached); i++ {
			if name := reached[i]; registeringCall.MatchString(name) {
				found = append(found, file.path+" calls "+name+" to initialize a variable")
			} else if function := functions[[2]string{path.Dir(file.path), name}]; function != nil && slices.Index(reached, name) == i {
				reached = append(reached, calls(function)...)
			}
		}
	}
	return found
}

func TestNoLibraryRegistersAnythingOnImport(t *testing.T) {
	for _, found := range registrations(repository(t, "engine", "policies", "builtins", "bundle")) {
		t.Error(found)
	}
}

func TestRegistrationsAreNoticed(t *testing.T) {
	for text, want := range map[string]int{
		`func init() {}`: 1,
		`import _ "github.com/jackc/pgx/v5/stdlib"`:                                                       1,
		`import "net/http/pprof"`:                                                                         1,
		`var verbose = flag.Bool("v", false, "")`:                                                         1,
		`var _ = func() bool { prometheus.MustRegister(c); return true }()`:                               1,
		`var ready = a(); func a() bool { return b() }; func b() bool { sql.Register(n, d); return a() }`: 1,
		`import _ "embed"; var e = errors.New(""); func Register() { rego.RegisterBuiltinDyn(f, g) }`:     0,
	} {
		if found := registrations(sample(t, text)); len(found) != want {
			t.Errorf("%s: found %q, want %d", text, found, want)
		}
	}
}
