package model

import "github.com/writ/writ/engine/finite"

// An Offer says that a reviewer may let an approval stand for later calls too. Those calls must have the same
// requester, run, capability, resource and value of Same, no larger amount, the same requirements asked for by the
// same rules, and the same preconditions "definition" and "server". Checks, budgets, rejections and other limits
// still apply to them.
type Offer struct {
	// Uses counts the call that was asked about. It and For are the defaults, and the most that a reviewer may give.
	Uses uint64 `json:"uses"`
	For  Span   `json:"for"`
	// Same is the expression, if any, whose value later calls must share. Value is this call's, as JSON.
	Same  string `json:"same,omitzero"`
	Value string `json:"value,omitzero"`
	// AskedBy names the rules that asked for approval. The engine sets it, from the decision's asks.
	AskedBy []string `json:"askedBy,omitempty"`
	// Limits are the limits among those rules. Later calls may pass them, in the same counts.
	Limits []string `json:"limits,omitempty"`
}

// WithValue returns a copy of an offer with another value, or nil if there is no offer.
func (o *Offer) WithValue(value string) *Offer {
	if o == nil {
		return nil
	}
	copied := *o
	copied.Value = value
	return &copied
}

// Standing says for how many later calls an approval stands. It ends when the approval expires or is withdrawn.
type Standing struct {
	// Request is the one whose answers gave it, at Since.
	Request string          `json:"request"`
	Since   finite.Quantity `json:"since"`
	// Uses counts the call that was asked about, and Covered the later ones so far.
	Uses    uint64 `json:"uses"`
	Covered uint64 `json:"covered"`
}
