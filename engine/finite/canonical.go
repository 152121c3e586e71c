package finite

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Fingerprint identifies the action's material: any change to its capability, resource, payload or preconditions
// gives another one. It is "sha256:" and the hex SHA-256 of {"action": ACTION, "profile": "finite-v1"} in the
// canonical form of RFC 8785.
func (a Action) Fingerprint() string {
	var room [512]byte
	form := appendString(append(room[:0], `{"action":{"capability":`...), a.Capability)
	form = append(append(form, `,"payload":`...), a.Payload.String()...)
	form = append(append(form, `,"preconditions":`...), a.Preconditions.String()...)
	form = appendString(append(form, `,"resource":`...), a.Resource)
	sum := sha256.Sum256(append(form, `},"profile":"`+Profile+`"}`...))
	return string(hex.AppendEncode(append(room[:0], "sha256:"...), sum[:]))
}

// appendCanonical appends the RFC 8785 form of a value that readJSON made.
func appendCanonical(dst []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		keys := make([]string, 0, 8)
		for key := range value {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, compareUTF16)
		dst = append(dst, '{')
		for i, key := range keys {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendCanonical(append(appendString(dst, key), ':'), value[key])
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for i, element := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendCanonical(dst, element)
		}
		return append(dst, ']')
	case string:
		return appendString(dst, value)
	case int64:
		return strconv.AppendInt(dst, value, 10)
	case float64:
		return jsontext.AppendFloat(dst, value, 64)
	case bool:
		return strconv.AppendBool(dst, value)
	default:
		return append(dst, "null"...)
	}
}

// isCanonical reports whether readJSON takes the text, and appendCanonical gives it back.
func isCanonical(data []byte) bool {
	form := jsontext.Value(bytes.Clone(data))
	if form.Canonicalize() != nil || !bytes.Equal(form, data) {
		return false
	}
	r := jsonReaders.Get().(*jsonReader)
	defer jsonReaders.Put(r)
	r.source = *bytes.NewBuffer(data)
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true))
	for kind := r.decoder.PeekKind(); kind != 0; kind = r.decoder.PeekKind() {
		token, err := r.decoder.ReadToken()
		if err != nil || r.decoder.StackDepth() > MaxDepth {
			return false
		}
		if kind == '0' {
			if _, exact := readNumber(token.String()); !exact {
				return false
			}
		}
	}
	return true
}

func appendString(dst []byte, text string) []byte {
	// Only invalid Unicode fails, and no command that holds any is accepted.
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

func compareUTF16(a, b string) int {
	for a != "" && b != "" {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y {
			return cmp.Compare(utf16Rank(x), utf16Rank(y))
		}
		a, b = a[xSize:], b[ySize:]
	}
	return cmp.Compare(len(a), len(b))
}

// utf16Rank moves U+E000 to U+FFFF above the characters that need surrogates.
func utf16Rank(r rune) rune {
	if 0xE000 <= r && r <= 0xFFFF {
		return r + utf8.MaxRune
	}
	return r
}
