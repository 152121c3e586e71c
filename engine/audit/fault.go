package audit

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/ledger"
)

// A Fault is the first thing found wrong with a record. Any other error means
// that the record could not be read, and says nothing about it.
type Fault struct {
	// Line counts from 1 in an export, and is 0 for a store.
	Line uint64
	// Mission or Ledger, and Seq, name the entry, as far as they can be told.
	Mission string
	Ledger  string
	Seq     uint64
	Reason  string
}

func (f *Fault) Error() string {
	var where []string
	if f.Line > 0 {
		where = append(where, fmt.Sprintf("line %d", f.Line))
	}
	if f.Mission != "" {
		where = append(where, fmt.Sprintf("mission %.300q", f.Mission))
	}
	if f.Ledger != "" {
		where = append(where, fmt.Sprintf("ledger %.300q", f.Ledger))
	}
	if f.Seq > 0 {
		where = append(where, fmt.Sprintf("entry %d", f.Seq))
	}
	if len(where) == 0 {
		return f.Reason
	}
	return strings.Join(where, ", ") + ": " + f.Reason
}

func faultIn(journal, reason string) *Fault {
	if name, ok := ledger.NameOf(journal); ok {
		return &Fault{Ledger: name, Reason: reason}
	}
	return &Fault{Mission: journal, Reason: reason}
}

// unreadableLineFault describes a line of an export that is not a valid entry, by what it
// claims to be or else by the entry before it.
func unreadableLineFault(line []byte, before Head, cause error) *Fault {
	var claimed struct {
		Mission string `json:"mission"`
		Seq     uint64 `json:"seq"`
	}
	_ = json.Unmarshal(line, &claimed) // what precedes the damage is still filled in
	fault := &Fault{Mission: claimed.Mission, Seq: claimed.Seq, Reason: cause.Error()}
	if claimed.Seq == 0 && before.Entries > 0 {
		fault.Reason += fmt.Sprintf(" (it follows entry %d of mission %.300q)", before.Entries, before.Mission)
	}
	return fault
}
