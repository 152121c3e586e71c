package engine

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"

	"github.com/writ/writ/engine/finite"
)

// An input is a command as a caller sent it. It is parsed before it joins the
// queue, where the contract is not yet known, so fractions are allowed at first.
type input struct {
	data    []byte
	command finite.Command
	err     error
	// needsFractions is false if the contract's features cannot change the result.
	needsFractions bool
}

func inputOf(command finite.Command) input {
	data, err := finite.MarshalCommand(command)
	if err != nil {
		return input{err: err}
	}
	return parseInput(data)
}

func parseInput(data []byte) input {
	command, err := finite.ParseCommand(data, finite.VerdictOptional|finite.AllowFractions)
	if err != nil {
		return input{data: data, err: err, needsFractions: true}
	}
	stamp(command, nil, finite.Verdict{})
	var survey survey
	if admit, ok := command.(*finite.Admit); ok {
		survey.walk("payload", admit.Action.Payload.Value())
		survey.walk("preconditions", admit.Action.Preconditions.Value())
	}
	if survey.err != nil {
		return input{data: data, err: survey.err}
	}
	return input{data: data, command: command, needsFractions: survey.fraction}
}

// under returns the command as the contract lets it be read.
func (in input) under(contract *finite.Contract) (finite.Command, error) {
	if options := contract.ParseOptions(); in.needsFractions && options&finite.AllowFractions == 0 {
		if _, err := finite.ParseCommand(in.data, options|finite.VerdictOptional); err != nil {
			return nil, err
		}
	}
	return in.command, in.err
}

// keys are the records that the command reads first.
func (in input) keys() []Key {
	switch c := in.command.(type) {
	case *finite.Admit:
		return []Key{{kindOperation, c.OperationID}, {kindAttempt, c.AttemptID}, {kindHistory, historyID(c.Action)}, {kindRun, c.RunID}, {kindGrant, c.GrantID}}
	case *finite.Retry:
		return []Key{{kindOperation, c.OperationID}, {kindAttempt, c.AttemptID}}
	case *finite.Dispatch:
		return []Key{{kindAttempt, c.AttemptID}}
	case *finite.Settle:
		return []Key{{kindAttempt, c.AttemptID}}
	case *finite.StartRun:
		return []Key{{kindRun, c.RunID}}
	case *finite.IssueGrant:
		return []Key{{kindGrant, c.Grant.ID}}
	}
	return nil
}

// A survey looks through a payload for fractions, and for keys that differ only
// by case: a policy would read one of them where a Go adapter reads the other.
type survey struct {
	fraction bool
	err      error
}

func (s *survey) walk(field string, value any) {
	switch value := value.(type) {
	case float64:
		s.fraction = true
	case []any:
		for _, element := range value {
			s.walk(field, element)
		}
	case map[string]any:
		if first, second := caseTwins(value); first != second && s.err == nil {
			s.err = refuse(finite.ErrDuplicateKey, "keys %.100q and %.100q in the %s differ only by case; keep one", min(first, second), max(first, second), field)
		}
		for _, member := range value {
			s.walk(field, member)
		}
	}
}

func caseTwins(object map[string]any) (first, second string) {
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
		if twin, present := byFolded[folded]; present {
			return key, twin
		}
		if byFolded == nil {
			byFolded = map[string]string{}
		}
		byFolded[folded] = key
	}
	return "", ""
}
