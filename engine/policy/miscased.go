package policy

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/approvers"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/lettercase"
)

// maxReadings is how many ways to read one payload are tried. One with more is refused.
const maxReadings = 256

// A reading is how a tool may read some keys of a payload: the spelling that each stands for.
type reading map[payloadKey]string

// refuseMiscased returns a denial if the Rego, which allowed the input, would have
// been stricter with some keys in a spelling that it knows, since a tool that ignores
// case reads them so. It asks the Rego itself, and so needs no analysis of the rules.
func (s *keySearch) refuseMiscased(ctx context.Context, allowed *verdict, decide func(input *ast.Term) (*verdict, error)) *verdict {
	// An evaluation may work out spellings that the ones before it did not.
	for s.hasNewSpelling {
		s.hasNewSpelling = false
		readings, all := s.readings()
		if !all {
			return denialOf(readings[len(readings)-1], " Too many keys are like that to try each.")
		}
		for _, r := range readings[1:] {
			known, err := decide(s.respelled(r))
			if err == nil && allowed.covers(known) {
				continue
			}
			// A rule that demands a key as it was sent refuses every other spelling alike.
			refusedAlike := func(pick func([]string) string) bool {
				control, possible := r.control(pick)
				if !possible || ctx.Err() != nil {
					return false
				}
				other, _ := decide(s.respelled(control))
				return alike(known, other)
			}
			if !refusedAlike(slices.Min) || !refusedAlike(slices.Max) {
				return denialOf(r, "")
			}
		}
	}
	return allowed
}

// readings returns the ways to read the payload, the first of them as sent, and
// whether that is all of them. A tool ignores case in the whole of an object, which
// it decodes as a struct, or not at all, as a map.
func (s *keySearch) readings() (_ []reading, all bool) {
	readings := []reading{nil}
	for _, object := range s.objects {
		folded := []reading{nil}
		for _, key := range object.keys {
			var choices []reading
			for _, spelling := range s.spellings[lettercase.Fold(key)] {
				var choice reading
				if spelling != key {
					choice = reading{{object, key}: spelling}
				}
				choices = append(choices, choice)
			}
			if slices.ContainsFunc(choices, func(r reading) bool { return r != nil }) {
				if folded = combined(folded, choices); len(folded) > maxReadings {
					return slices.DeleteFunc(folded, isAsSent), false
				}
			}
		}
		if readings = combined(readings, append([]reading{nil}, slices.DeleteFunc(folded, isAsSent)...)); len(readings) > maxReadings {
			return readings, false
		}
	}
	return readings, true
}

func isAsSent(r reading) bool { return len(r) == 0 }

// combined returns each reading of a joined with each of b. It stops once there are more than maxReadings.
func combined(a, b []reading) (both []reading) {
	if len(b) == 1 && isAsSent(b[0]) {
		return a
	}
	for _, second := range b {
		for _, first := range a[:min(len(a), maxReadings+1-len(both))] {
			r := reading{}
			maps.Copy(r, first)
			maps.Copy(r, second)
			both = append(both, r)
		}
	}
	return both
}

// control spells r's keys a third way, as sent but for the case of one letter, to compare the Rego's answers
// with. If it treats two such spellings just as it treats r, it demands the key as sent and has not missed it.
func (r reading) control(pick func([]string) string) (_ reading, possible bool) {
	const maxLetters = 64
	control := reading{}
	for key, known := range r {
		var spellings []string
		letters := []rune(key.name)
		for i, letter := range letters[:min(len(letters), maxLetters)] {
			if letters[i] = unicode.ToUpper(letter); letters[i] == letter {
				letters[i] = unicode.ToLower(letter)
			}
			if spelling := string(letters); spelling != key.name && spelling != known {
				spellings = append(spellings, spelling)
			}
			letters[i] = letter
		}
		if spellings == nil {
			return nil, false
		}
		control[key] = pick(spellings)
	}
	return control, true
}

// covers reports whether obeying v obeys other too.
func (v *verdict) covers(other *verdict) bool {
	return other.policy == finite.Allow && !slices.ContainsFunc(other.approvals, func(needed approvers.Requirement) bool {
		return !slices.Contains(v.approvals, needed)
	})
}

// alike reports whether two verdicts differ at most in the case of the keys that they quote. Nil is a failure.
func alike(a, b *verdict) bool {
	if a == nil || b == nil {
		return a == b
	}
	folded := func(reasons []string) []string {
		return slices.Sorted(slices.Values(strings.Split(lettercase.Fold(strings.Join(reasons, "\n")), "\n")))
	}
	return a.policy == b.policy && slices.Equal(folded(a.reasons), folded(b.reasons)) && slices.Equal(a.approvals, b.approvals)
}

func denialOf(r reading, more string) *verdict {
	const maxKeys = 5
	var reasons []string
	for key, spelling := range r {
		reasons = append(reasons, key.object.part+": "+lettercase.Reason(key.name, spelling)+more)
	}
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	return &verdict{policy: finite.Deny, reasons: reasons[:min(len(reasons), maxKeys)]}
}
