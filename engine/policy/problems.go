package policy

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/engine/policy/internal/document"
	"github.com/writ/writ/engine/policy/internal/mistake"
	"github.com/writ/writ/engine/policy/internal/program"
)

// problemsTimeLimit is generous because data.writ.problems reads all the data, once.
const problemsTimeLimit = 2 * time.Minute

// problems reports the messages in data.writ.problems. One that starts with a
// JSON Pointer into the data and ": " gets that value's file and line.
func (e *evaluator) problems(compiled *program.Program, data *document.Document) error {
	rules := compiled.RulesAt(program.ProblemsRef)
	if len(rules) == 0 {
		return nil
	}
	value, err := e.evaluate(context.Background(), program.QueryFor(program.ProblemsRef), nil, max(e.timeLimit, problemsTimeLimit))
	if err != nil || value == nil {
		return err
	}
	messages, ok := program.Elements(value)
	if !ok {
		return mistake.At(rules[0].Location, "data.writ.problems must be a set of messages")
	}
	var found mistake.List
	for _, message := range messages[:min(len(messages), mistake.MaxShown+1)] {
		text := message.String()
		if plain, ok := message.Value.(ast.String); ok {
			text = string(plain)
		}
		fault := mistake.At(rules[0].Location, "problem: %s", text)
		if pointer, cause, ok := strings.Cut(text, ": "); ok && strings.HasPrefix(pointer, "/") {
			if located := data.ErrorAt(slices.Collect(jsontext.Pointer(pointer).Tokens()), cause); located.File != "" {
				fault = located
			}
		}
		found = append(found, fault)
	}
	return found.Err()
}
