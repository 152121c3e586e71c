package engine

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// A payloadScan looks through a payload for fractions, and for keys that differ only
// by case: a policy would read one of them where a Go adapter reads the other.
type payloadScan struct {
	fraction bool
	err      error
}

func scanPayload(action *finite.Action) (s payloadScan) {
	s.walk("payload", action.Payload.Value())
	s.walk("preconditions", action.Preconditions.Value())
	return s
}

func (s *payloadScan) walk(field string, value any) {
	switch value := value.(type) {
	case float64:
		s.fraction = true
	case []any:
		for _, element := range value {
			s.walk(field, element)
		}
	case map[string]any:
		if first, second := keysDifferingByCase(value); first != second && s.err == nil {
			s.err = model.Refuse(finite.ErrDuplicateKey, "keys %.100q and %.100q in the %s differ only by case; keep one", min(first, second), max(first, second), field)
		}
		for _, member := range value {
			s.walk(field, member)
		}
	}
}

func keysDifferingByCase(object map[string]any) (first, second string) {
	var byFolded map[string]string
	for key := range object {
		folded := strings.ToLower(key)
		if len(folded) != utf8.RuneCountInString(folded) {
			folded = cases.Fold().String(folded)
		}
		if folded == key {
			continue
		}
		if _, present := object[folded]; present {
			return key, folded
		}
		if other, present := byFolded[folded]; present {
			return key, other
		}
		if byFolded == nil {
			byFolded = map[string]string{}
		}
		byFolded[folded] = key
	}
	return "", ""
}
