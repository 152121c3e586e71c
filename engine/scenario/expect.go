package scenario

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
)

// An expectation is a value, in canonical form, that the state must hold.
type expectation struct {
	position Position
	pointer  string
	path     []string
	want     jsontext.Value
}

func (r *reader) expectation(pointer string, at Position) expectation {
	e := expectation{position: at, pointer: pointer, want: r.value().Clone()}
	if !jsontext.Pointer(pointer).IsValid() {
		r.fail(at, `%.80q is not a JSON Pointer; start it with "/", as in /spent, and write ~ as ~0`, pointer)
		return e
	}
	e.path = slices.Collect(jsontext.Pointer(pointer).Tokens())
	// The state has numbers only inside an action.
	if e.want.Kind() == '0' && (len(e.path) < 5 || e.path[2] != "action") {
		r.fail(at, "%s", needsQuotesText(pointer, e.want))
	}
	if err := checkExact(e.want); err != nil {
		r.fail(at, "the state can never hold this value: %s", reasonOf(err))
	}
	if err := e.want.Canonicalize(); err != nil {
		r.fail(at, "the state can never hold this value: %v", err)
	}
	return e
}

// checkExact refuses numbers that canonical form would round, and so make equal to others.
func checkExact(value jsontext.Value) error {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(value), asTyped); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // the value has been read once, so this is its end
		}
		if token.Kind() != '0' {
			continue
		}
		if _, err := finite.ParseObject([]byte(`{"":` + token.String() + `}`)); err != nil {
			return fmt.Errorf("the number %.80s cannot be kept exactly", token.String())
		}
	}
}

// check says how the state differs from what is expected, or returns "".
func (e expectation) check(m *mirror) (string, error) {
	found, err := m.partAt(e.path).MarshalJSON()
	if err != nil {
		return "", err
	}
	for _, token := range e.path {
		if found = child(found, token); found == nil {
			return fmt.Sprintf("expected %s to be %s, but the state has nothing there", e.pointer, brief(e.want)), nil
		}
	}
	if err := (*jsontext.Value)(&found).Canonicalize(); err != nil || bytes.Equal(found, e.want) {
		return "", err
	}
	return fmt.Sprintf("expected %s to be %s, but it is %s", e.pointer, brief(e.want), brief(found)), nil
}

func child(parent jsontext.Value, token string) jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(parent, &members) == nil {
		return members[token]
	}
	var elements []jsontext.Value
	index, _ := strconv.Atoi(token)
	if json.Unmarshal(parent, &elements) == nil && strconv.Itoa(index) == token && 0 <= index && index < len(elements) {
		return elements[index]
	}
	return nil
}
