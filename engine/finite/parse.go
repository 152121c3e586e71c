package finite

import (
	"errors"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A ParseOption relaxes [ParseCommand]. Combine options with |.
type ParseOption uint8

const (
	// AllowFractions accepts exact non-integers in a payload or preconditions.
	AllowFractions ParseOption = 1 << iota
	// VerdictOptional accepts an admit, retry or dispatch without its verdict fields.
	VerdictOptional
	// AnySize lifts the size limit, for a command that was once within it and has
	// since been written out with its context.
	AnySize
	// AllowAmendments accepts [AmendMission], which is not part of finite-v1.
	AllowAmendments
)

// ParseOptions returns the options that the contract's features call for.
func (c Contract) ParseOptions() ParseOption {
	if slices.Contains(c.Features, Fractions) {
		return AllowFractions
	}
	return 0
}

// These say under which keys a fraction may stand.

func noFractions([]string) bool { return false }

func fractionsAnywhere([]string) bool { return true }

// fractionsInObjects suits an action or a call, whose only objects are its payload and preconditions.
func fractionsInObjects(path []string) bool { return len(path) > 1 }

func fractionsInAction(path []string) bool {
	return len(path) > 2 && path[0] == "action" && (path[1] == "payload" || path[1] == "preconditions")
}

// ParseCommand reads one command strictly. Its error is a [*Refusal].
//
// Field names are case-sensitive, unknown fields are refused, and an optional field may not be null. A number must
// be an integer within ±(2^53 − 1), or a permitted fraction. Of several faults, the first in this order gives the
// code: INPUT_LIMIT, INVALID_JSON, DUPLICATE_KEY, INVALID_UNICODE, UNSAFE_NUMBER, INVALID_RECORD.
func ParseCommand(data []byte, options ParseOption) (Command, error) {
	if err := checkSize(data); err != nil && options&AnySize == 0 {
		return nil, err
	}
	fractionsAt := noFractions
	if options&AllowFractions != 0 {
		fractionsAt = fractionsInAction
	}
	value, err := readJSON(data, fractionsAt)
	if err != nil {
		return nil, err
	}
	var command Command
	err = readRecord(value, "command", options, func(f fields) {
		name := f.text("type")
		if command = newCommand(name); name == "amendMission" && options&AllowAmendments != 0 {
			command = new(AmendMission)
		}
		if command == nil {
			if slices.Contains(workflowCommands, name) {
				*f.fault = refuse(ErrUnsupportedCommand, "%s belongs to a workflow engine; Writ decides but does not schedule", name)
			}
			f.fail("type", "is %s, which is not a command", quote(name))
			clear(f.members)
			return
		}
		command.read(f)
		if f.has("context") {
			command.envelope().Context = new(Context)
			f.record("context", command.envelope().Context.read)
		}
	})
	if err != nil {
		return nil, err
	}
	return command, nil
}

// MarshalCommand returns a command's JSON. It does not check the command;
// parsing the result does.
func MarshalCommand(command Command) ([]byte, error) {
	if command == nil || reflect.ValueOf(command).IsNil() {
		return nil, refuse(ErrInvalidRecord, "the command is nil")
	}
	members, err := marshal(command)
	if err != nil {
		return nil, err
	}
	data := make([]byte, 0, len(members)+len(`"type":"withdrawApproval",`))
	data = append(append(append(data, `{"type":"`...), command.Type()...), '"')
	if len(members) > len("{}") {
		data = append(data, ',')
	}
	return append(data, members[1:]...), nil
}

// ParseContract reads a contract strictly. Its error is a [*Refusal].
func ParseContract(data []byte) (Contract, error) {
	contract, err := parseRecord(data, "contract", noFractions, (*Contract).read)
	switch {
	case err != nil:
		return Contract{}, err
	case len(contract.Criteria) == 0:
		return Contract{}, refuse(ErrInvalidContract, `field "criteria" is empty; name at least one`)
	case contract.MaxAttempts.IsZero():
		return Contract{}, refuse(ErrInvalidContract, `field "maxAttempts" is "0"; allow at least one`)
	}
	return contract, nil
}

// Checked returns a copy of a contract built in Go, or the refusal that its JSON would get.
func (c Contract) Checked() (Contract, error) {
	data, err := marshal(c)
	if err != nil {
		return Contract{}, err
	}
	return ParseContract(data)
}

// ParseGrant reads a grant strictly. Its error is a [*Refusal].
func ParseGrant(data []byte) (Grant, error) {
	return parseRecord(data, "grant", noFractions, (*Grant).read)
}

// ParseAction reads an action strictly, allowing fractions. Its error is a [*Refusal].
func ParseAction(data []byte) (Action, error) {
	return parseRecord(data, "action", fractionsInObjects, (*Action).read)
}

func parseRecord[T any](data []byte, what string, fractionsAt func([]string) bool, read func(*T, fields)) (record T, err error) {
	if err := checkSize(data); err != nil {
		return record, err
	}
	value, err := readJSON(data, fractionsAt)
	if err != nil {
		return record, err
	}
	err = readRecord(value, what, 0, func(f fields) { read(&record, f) })
	return record, err
}

func marshal(value any) ([]byte, error) {
	data, err := json.Marshal(value, json.Deterministic(true))
	var syntax *jsontext.SyntacticError
	switch {
	case err == nil:
		return data, nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, refuse(ErrDuplicateKey, "a key is repeated")
	case errors.As(err, &syntax) && syntax.Err.Error() == "invalid UTF-8":
		return nil, refuse(ErrInvalidUnicode, "the text at %s holds invalid UTF-8", quote(string(syntax.JSONPointer)))
	default:
		return nil, refuse(ErrInvalidRecord, "%s", causeWithoutPayload(err))
	}
}
