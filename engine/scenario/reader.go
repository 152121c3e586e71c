package scenario

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
)

// asTyped lets duplicate keys and bad Unicode through, so that the core refuses them with its own codes.
var asTyped = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// A reader walks JSON text. After its first mistake, every read gives a zero value.
type reader struct {
	text    []byte
	decoder *jsontext.Decoder
	locate  func(offset int) Position
	err     error
}

// here returns the position of what is to be read next.
func (r *reader) here() Position {
	rest := bytes.TrimLeft(r.text[r.decoder.InputOffset():], " \t\r\n,:")
	return r.locate(len(r.text) - len(rest))
}

func (r *reader) fail(position Position, format string, args ...any) {
	if r.err == nil {
		r.err = errorAt(position, format, args...)
	}
}

func (r *reader) failSyntax(err error) {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case ok && !errors.Is(err, io.ErrUnexpectedEOF):
		r.fail(r.locate(int(syntax.ByteOffset)), "not valid JSON: %v", syntax.Err)
	case err != nil:
		r.fail(r.locate(len(r.text)), "not valid JSON: the file ends too soon")
	}
}

// value reads any value as it was typed. The result is part of the reader's text.
func (r *reader) value() jsontext.Value {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	r.failSyntax(err)
	end := int(r.decoder.InputOffset())
	return r.text[end-len(value) : end : end]
}

// is reports whether the next value is of a kind, and fails if it is not.
func (r *reader) is(kind jsontext.Kind, what, form string) bool {
	if r.err == nil && r.decoder.PeekKind() != kind {
		position := r.here()
		r.fail(position, "%s must be %s, not %s", what, form, brief(r.value()))
	}
	return r.err == nil
}

func (r *reader) each(closer jsontext.Kind, read func()) {
	_, err := r.decoder.ReadToken()
	for r.failSyntax(err); r.err == nil && r.decoder.PeekKind() != closer; {
		read()
	}
	_, err = r.decoder.ReadToken()
	r.failSyntax(err)
}

func (r *reader) list(what string, element func()) {
	if r.is('[', what, "a list") {
		r.each(']', element)
	}
}

// entries reads an object with any keys, and returns where each key is.
func (r *reader) entries(what string, member func(key string, at Position)) map[string]Position {
	seen := map[string]Position{}
	if r.is('{', what, "an object") {
		r.each('}', func() {
			at := r.here()
			key := r.string("a key")
			if first, repeated := seen[key]; repeated {
				r.fail(at, "the key %.80q is repeated; it is first given on line %d", key, first.Line)
			}
			if seen[key] = at; r.err == nil {
				member(key, at)
			}
		})
	}
	return seen
}

// record reads an object with fixed keys, and returns where each is. A nullable key's null counts as absent.
func (r *reader) record(what string, keys []string, member func(key string)) map[string]Position {
	var nulls []string
	seen := r.entries(what, func(key string, at Position) {
		switch {
		case !slices.Contains(keys, key):
			r.fail(at, "%s has no key %.80q; use one of %s", what, key, strings.Join(keys, ", "))
		case r.decoder.PeekKind() == 'n' && slices.Contains(nullable, key):
			r.value()
			nulls = append(nulls, key)
		default:
			member(key)
		}
	})
	for _, key := range nulls {
		delete(seen, key)
	}
	return seen
}

func (r *reader) require(seen map[string]Position, at Position, what string, keys ...string) {
	for _, key := range keys {
		if _, present := seen[key]; !present {
			r.fail(at, "%s needs %q", what, key)
		}
	}
}

func (r *reader) string(what string) string {
	if !r.is('"', what, "text in quotes") {
		return ""
	}
	at := r.here()
	text, err := jsontext.AppendUnquote(nil, r.value())
	if err != nil {
		r.fail(at, "%s holds invalid UTF-8 or a lone surrogate; save the file as UTF-8", what)
	}
	return string(text)
}

func (r *reader) strings(what string) []string {
	texts := []string{}
	r.list(what, func() { texts = append(texts, r.string("each of "+what)) })
	return texts
}

func (r *reader) oneOf(what string, allowed ...string) string {
	at := r.here()
	text := r.string(what)
	if !slices.Contains(allowed, text) {
		r.fail(at, "%s is %.80q; use one of %s", what, text, strings.Join(allowed, ", "))
	}
	return text
}

func (r *reader) quantity(what string) finite.Quantity {
	at := r.here()
	if r.decoder.PeekKind() == '0' {
		r.fail(at, "%s", needsQuotesText(what, r.value()))
	}
	quantity, err := finite.ParseQuantity(r.string(what))
	if err != nil {
		r.fail(at, "%s: %s", what, reasonOf(err))
	}
	return quantity
}

func (r *reader) boolean(what string) bool {
	at, value := r.here(), r.value()
	if value.Kind() != 't' && value.Kind() != 'f' {
		r.fail(at, "%s must be true or false, not %s", what, brief(value))
	}
	return value.Kind() == 't'
}

// wholeNumber reads a quantity that may also be written as a number.
func (r *reader) wholeNumber(what string) finite.Quantity {
	at, digits := r.here(), r.value()
	if digits.Kind() == '"' {
		digits, _ = jsontext.AppendUnquote(nil, digits)
	}
	quantity, err := finite.ParseQuantity(string(digits))
	if err != nil {
		r.fail(at, "%s: %s", what, reasonOf(err))
	}
	return quantity
}

// rawInput reads what is to be sent to the core: a string of JSON text, or any other value as it was typed.
func (r *reader) rawInput() []byte {
	value := r.value()
	if value.Kind() != '"' {
		compact, err := jsontext.AppendFormat(nil, value, asTyped)
		r.failSyntax(err)
		return compact
	}
	text, err := jsontext.AppendUnquote([]byte{}, value)
	if err != nil {
		// Unquoting has mended the bad Unicode, which the core must still see.
		return bytes.ReplaceAll(text, []byte(string(utf8.RuneError)), []byte{0xff})
	}
	return text
}

func needsQuotesText(what string, number jsontext.Value) string {
	return what + ` is a quantity, so it is written in quotes: "` + brief(number) + `", not ` + brief(number)
}

func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*finite.Refusal](err); ok {
		return refusal.Reason
	}
	return err.Error()
}

// brief shortens JSON for a message.
func brief(value []byte) string {
	const most = 120
	if len(value) <= most {
		return string(value)
	}
	return strings.ToValidUTF8(string(value[:most]), "") + "…"
}

// A textCursor turns offsets into positions, cheaply while they rise.
type textCursor struct {
	file                 string
	text                 []byte
	offset, line, column int
}

func (c *textCursor) position(offset int) Position {
	if offset < c.offset {
		c.offset, c.line, c.column = 0, 0, 0
	}
	passed := c.text[c.offset:offset]
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		c.line, c.column, passed = c.line+bytes.Count(passed, []byte("\n")), 0, passed[last+1:]
	}
	c.offset, c.column = offset, c.column+utf8.RuneCount(passed)
	return Position{File: c.file, Line: c.line + 1, Column: c.column + 1}
}
