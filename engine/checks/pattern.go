package checks

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/writ/writ/engine/internal/timed"
)

const (
	// Compiling cannot be stopped, so a pattern that the caller chooses must be short.
	maxPatternBytes           = 1000
	errLongPattern  safeError = "a pattern has over 1000 bytes; send a shorter one"

	// Text up to this long is matched at once, which is quicker.
	shortText = 128
)

// PatternMistake describes a likely mistake in a regular expression, or returns "". It finds a backspace,
// which is what \b becomes in a quoted string.
func PatternMistake(pattern string) string {
	if strings.Contains(pattern, "\b") {
		return fmt.Sprintf(`the pattern %q holds a backspace, which is what \b means in quotes; for the edge of a word, double the backslash`, pattern)
	}
	return ""
}

// match stops reading a long text when time runs out, since matching takes the pattern's length times the
// text's. Its answer is then meaningless, and finish reports the time-out.
func (e *evaluation) match(pattern *regexp.Regexp, text string) bool {
	if len(text) <= shortText {
		return e.ctx.Err() == nil && pattern.MatchString(text)
	}
	return pattern.MatchReader(timed.Text(e.startTimer(), text))
}

// A matchCall is CEL's matches.
type matchCall struct {
	interpreter.InterpretableV2
	text, pattern interpreter.InterpretableV2
	literal       *regexp.Regexp
}

func newMatchCall(node interpreter.InterpretableCall) (_ *matchCall, err error) {
	c := &matchCall{InterpretableV2: node, text: node.Args()[0], pattern: node.Args()[1]}
	if constant, ok := c.pattern.(interpreter.InterpretableConst); ok {
		if source, ok := constant.Value().(types.String); ok {
			c.literal, err = regexp.Compile(string(source))
		}
	}
	return c, err
}

func (c *matchCall) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c *matchCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	var args [2]string
	for i, arg := range []ref.Val{c.text.Exec(frame), c.pattern.Exec(frame)} {
		text, ok := arg.(types.String)
		if !ok {
			return types.MaybeNoSuchOverloadErr(arg)
		}
		args[i] = string(text)
	}
	pattern := c.literal
	if pattern == nil {
		if len(args[1]) > maxPatternBytes {
			return types.WrapErr(errLongPattern)
		}
		var err error
		if pattern, err = regexp.Compile(args[1]); err != nil {
			return types.WrapErr(err)
		}
	}
	return types.Bool(evaluationOf(frame).match(pattern, args[0]))
}
