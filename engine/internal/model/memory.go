package model

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
)

// The bounds of what one decision may remember.
const (
	// MaxKeyBytes is the longest key of a fact, and the longest value that a limit is counted per.
	MaxKeyBytes = 1 << 10
	// MaxFactKeys is the most keys that one call may set.
	MaxFactKeys = 10_000
	// MaxFactBytes is the longest value of a fact, as JSON.
	MaxFactBytes = 64 << 10
)

// Memory is what a mission remembers, as one call sees it. It answers only while
// its query is being decided.
type Memory interface {
	// Seen reports whether a fact is set. A fact without a key has the key "".
	// The error is an [UnreadableFact], unless the store has failed.
	Seen(fact FactType, key string) (bool, error)
	// Fact returns a fact's value, or nil if it is not set. Its errors are those of Seen.
	Fact(fact FactType, key string) (jsontext.Value, error)
	// Room returns, for each charge, how its limit stands before it.
	Room(charges []Charge) ([]Room, error)
}

// An UnreadableFact is the error of reading a fact that cannot be read. Its text holds nothing from a
// payload.
type UnreadableFact string

func (s UnreadableFact) Error() string { return string(s) }

// A Scope says which calls share a fact.
type Scope string

// The scopes of a fact.
const (
	RunScope       Scope = "run"
	RequesterScope Scope = "requester"
	MissionScope   Scope = "mission"
)

// A FactType is what a policy declares of a fact. While a mission holds a fact of one
// type, it is an error to read that name as another, which would find nothing.
type FactType struct {
	Name  string `json:"name"`
	Scope Scope  `json:"scope"`
	Keyed bool   `json:"keyed,omitzero"`
}

// A Fact is something that a call makes the mission remember.
type Fact struct {
	Name  string `json:"name"`
	Scope Scope  `json:"scope"`
	Keyed bool   `json:"keyed,omitzero"`
	// Keys are all set to the value. A fact without a key has the one key "".
	Keys []string `json:"-"`
	// Value is compact JSON, or nil for true.
	Value jsontext.Value `json:"-"`
	// Plain says in the chain that the value is true, so that an erasure does not take that away.
	Plain bool `json:"plain,omitzero"`
	// Lasts is zero for a fact that never expires.
	Lasts Span `json:"lasts,omitzero"`
	// Unreadable says that the fact could not be worked out, and Cause why. It then has no keys.
	Unreadable bool   `json:"unreadable,omitzero"`
	Cause      string `json:"-"`
	// IDs are the engine's digests of the keys, or the one of an unreadable fact.
	IDs []string `json:"ids"`
}

// IsPlain reports whether a fact's value is true.
func (f *Fact) IsPlain() bool { return !f.Unreadable && (f.Value == nil || string(f.Value) == "true") }

// Check holds a fact that an authorizer gave to its bounds.
func (f *Fact) Check() error {
	switch {
	case !isName(f.Name) || f.Scope != RunScope && f.Scope != RequesterScope && f.Scope != MissionScope:
		return fmt.Errorf("fact %.300q needs a name and a scope", f.Name)
	case len(f.Keys) > MaxFactKeys:
		return fmt.Errorf("it has %d keys, and the limit is %d", len(f.Keys), MaxFactKeys)
	case len(f.Value) > MaxFactBytes:
		return fmt.Errorf("its value has %d bytes, and the limit is %d", len(f.Value), MaxFactBytes)
	case f.Value != nil && !isCompactJSON(f.Value):
		return errors.New("its value is not compact JSON, or is nested too deeply")
	}
	for _, key := range f.Keys {
		if err := checkKey(key); err != nil {
			return err
		}
	}
	return nil
}

// isName keeps out the tab, which ends a name in a record's id.
func isName(name string) bool { return finite.IsText(name) && !strings.Contains(name, "\t") }

func checkKey(key string) error {
	if len(key) > MaxKeyBytes || !utf8.ValidString(key) {
		return fmt.Errorf("a key must be valid text of at most %d bytes, and one has %d", MaxKeyBytes, len(key))
	}
	return nil
}

// A Charge is what a call adds to one count of a limit.
type Charge struct {
	Limit string `json:"limit"`
	// Per chooses one of the limit's counts.
	Per string  `json:"-"`
	Sum Decimal `json:"sum"`
	// ByCost says that the sum is the call's amount, which its settled cost replaces.
	ByCost bool `json:"byCost,omitzero"`
	// No span of Within may hold more than Max, unless the requirement named Else is met.
	Max    Decimal `json:"max"`
	Within Span    `json:"within"`
	Else   string  `json:"else,omitzero"`
	// ID is the engine's digest of Per.
	ID string `json:"id"`
}

// Check holds a charge that an authorizer gave to its bounds.
func (c *Charge) Check() error {
	if !isName(c.Limit) || c.Within == 0 {
		return fmt.Errorf("limit %.300q needs a name and a span", c.Limit)
	}
	return checkKey(c.Per)
}

// Room says how much of a limit is used, and whether a charge fits.
type Room struct {
	// Used is the count before the charge.
	Used Decimal
	// Fits says that there is room now. Otherwise At is when there will be, or zero for never.
	Fits bool
	At   finite.Quantity
}

// Shortage says why a charge does not fit, and when it will.
func (r Room) Shortage(c *Charge, now finite.Quantity) string {
	text := fmt.Sprintf("%s of %s is used within %s, and this call adds %s", r.Used, c.Max, c.Within, c.Sum)
	if r.At.IsZero() {
		return text + ", which is more than the whole limit."
	}
	at, _ := r.At.Uint64()
	wait, _ := r.At.Sub(now).Uint64()
	return fmt.Sprintf("%s. There will be room in %s, at %s.", text, Span((wait+999)/1000*1000),
		time.UnixMilli(int64(at+999)).UTC().Format(time.RFC3339))
}

// A Span is a length of time in milliseconds.
type Span uint64

// After returns the time that is so long after another.
func (s Span) After(start finite.Quantity) finite.Quantity {
	return Capped(start.Add(finite.Q(uint64(s))))
}

// String writes it as a policy would, such as "1h30m" or "7d".
func (s Span) String() string {
	millis := uint64(s)
	const day = 24 * 60 * 60 * 1000
	days := ""
	if millis > day {
		if days, millis = fmt.Sprintf("%dd", millis/day), millis%day; millis == 0 {
			return days
		}
	}
	text := (time.Duration(millis) * time.Millisecond).String()
	return days + strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1)
}

// A Count is one of a limit's counts, as a reader gets it.
type Count struct {
	Limit string `json:"limit"`
	// Per is empty if the limit has one count, or if it is erased.
	Per string `json:"per,omitzero"`
	// Max and Within are those of the last call that was counted.
	Used   Decimal `json:"used"`
	Max    Decimal `json:"max"`
	Left   Decimal `json:"left"`
	Within Span    `json:"within"`
	// FreesAt is when some of what is used next stops counting.
	FreesAt finite.Quantity `json:"freesAt"`
	// Call is the last one that was counted.
	Call string `json:"call"`
}

// A KnownFact is a fact with one of its keys, as a reader gets it.
type KnownFact struct {
	Name  string `json:"name"`
	Scope Scope  `json:"scope"`
	// Of is the run or the requester that it belongs to.
	Of  string `json:"of,omitzero"`
	Key string `json:"key,omitzero"`
	// Value is nil if the fact is unreadable or erased. Unreadable is the cause, and stands for all keys.
	Value      jsontext.Value `json:"value,omitzero"`
	Unreadable string         `json:"unreadable,omitzero"`
	// Call set it at Time. Until is zero if it never expires.
	Call  string          `json:"call"`
	Time  finite.Quantity `json:"time"`
	Until finite.Quantity `json:"until,omitzero"`
}
