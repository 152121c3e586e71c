package wire

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// The SDK reads a numeric id as a float64 and cuts it to an integer, and mends a string that is not
// valid Unicode. Such ids and progress tokens pass through it as strings that stand in for them.

var (
	standInPrefix = "writ-id-" + rand.Text() + "-"
	standIn       = regexp.MustCompile(`"` + standInPrefix + `[0-9a-f]+"`)
	plainInteger  = regexp.MustCompile(`^(0|-?[1-9][0-9]{0,14})$`)
)

// idMembers has an object's members that hold ids. A nil value is an id itself.
type idMembers map[string]idMembers

var messageIDs = idMembers{"id": nil, "params": {"requestId": nil, "_meta": {"progressToken": nil}}}

// HideIDs returns a client's message with a stand-in for each id that the SDK would change.
func HideIDs(message []byte) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(message), Verbatim)
	var hidden []byte
	copied := 0
	err := messageIDs.find(decoder, func(id jsontext.Value) {
		if len(id) <= 500 && (id.Kind() == '0' && !plainInteger.Match(id) || id.Kind() == '"' && !id.IsValid()) {
			end := int(decoder.InputOffset())
			hidden = append(append(hidden, message[copied:end-len(id)]...), `"`+standInPrefix+hex.EncodeToString(id)+`"`...)
			copied = end
		}
	})
	if err != nil || hidden == nil {
		return message
	}
	return append(hidden, message[copied:]...)
}

func (p idMembers) find(decoder *jsontext.Decoder, found func(id jsontext.Value)) error {
	if p == nil || decoder.PeekKind() != '{' {
		value, err := decoder.ReadValue()
		if err == nil && p == nil {
			found(value)
		}
		return err
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		var name jsontext.Token
		if name, err = decoder.ReadToken(); err != nil {
			break
		}
		if inner, ok := p[name.String()]; ok {
			err = inner.find(decoder, found)
		} else {
			_, err = decoder.ReadValue()
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// RestoreIDs undoes [HideIDs] in what goes back to the client.
func RestoreIDs(text []byte) []byte {
	if !bytes.Contains(text, []byte(standInPrefix)) {
		return text
	}
	return standIn.ReplaceAllFunc(text, func(quoted []byte) []byte {
		id, err := hex.AppendDecode(nil, quoted[1+len(standInPrefix):len(quoted)-1])
		if err != nil {
			return quoted
		}
		return id
	})
}
