package state

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

func sum(parts ...string) [sha256.Size]byte {
	var room [512]byte
	joined := room[:0]
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	return sha256.Sum256(joined)
}

// Digest derives an id from parts. Each has its length before it, so different lists never give the same input.
func Digest(parts ...string) string {
	digest := sum(parts...)
	return hex.EncodeToString(digest[:])
}

// DerivedID is an id that nobody can guess without the mission's journal.
func (v *View) DerivedID(purpose, of string) string { return Digest(v.Head.Nonce, purpose, of)[:32] }

// shortDigest is salted with the mission's nonce, so a guess at its parts cannot be checked without the journal.
func (v *View) shortDigest(parts ...string) string {
	digest := sum(append(append(make([]string, 0, 8), v.Head.Nonce), parts...)...)
	return base64.RawURLEncoding.EncodeToString(digest[:16])
}

func (v *View) key(purpose string, action *finite.Action, value string) string {
	return v.shortDigest(purpose, action.Capability, action.Resource, value)
}

// PayloadKey is the same for actions that differ only in their preconditions.
func (v *View) PayloadKey(action *finite.Action) string {
	return v.key("payload", action, action.Payload.String())
}

// ActionKey is the same for equal actions.
func (v *View) ActionKey(action *finite.Action) string {
	return v.key("action", action, action.Fingerprint())
}

// identityKey is the same for actions to which the policy gives one identity, and empty if it gives none.
func (v *View) identityKey(action *finite.Action, decision *model.Decision) string {
	if decision == nil || decision.Identity == "" {
		return ""
	}
	return v.key("identity", action, decision.Identity)
}

func nameID(name finite.Name) string { return Digest(name.RunID, string(name.Kind), name.ID) }
