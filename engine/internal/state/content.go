package state

import (
	"errors"
	"fmt"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/internal/model"
)

// content is what an entry holds that records do not.
type content struct {
	principal model.Principal
	action    finite.Action
	document  finite.Object
	reasons   []string
	note      string
	same      string
	result    []byte
	charges   []model.Charge
	facts     []model.Fact
	erased    bool
}

// contentAt returns an earlier entry's content, which is empty if the view has failed.
func (v *View) contentAt(seq uint64) *content {
	if found := v.contents[seq]; found != nil {
		return found
	}
	entry, err := v.EntryAt(seq)
	if err != nil {
		v.Fail("%w", err)
		return &content{}
	}
	v.CacheContent(entry)
	return v.contents[seq]
}

// EntryAt returns an entry of the pending batch or of the journal.
func (v *View) EntryAt(seq uint64) (*model.Entry, error) {
	if v.err != nil {
		return nil, v.err
	}
	for _, entry := range v.Entries {
		if entry.Seq == seq {
			return entry, nil
		}
	}
	lines, err := v.reader.Journal(v.ctx, v.Mission, seq-1, 1)
	if err != nil {
		return nil, err
	}
	var entry *model.Entry
	if err = errors.New("it is missing"); len(lines) > 0 {
		entry, err = model.ParseEntry(lines[0])
	}
	if err == nil && entry.Seq != seq {
		err = fmt.Errorf("entry %d is in its place", entry.Seq)
	}
	if err != nil {
		return nil, fmt.Errorf("stored entry %d of mission %q is damaged: %s", seq, v.Mission, err.Error())
	}
	return entry, nil
}

// CacheContent keeps an entry's content at hand, so that it need not be read again.
func (v *View) CacheContent(entry *model.Entry) {
	c := &content{
		principal: entry.Principal.Clone(), document: entry.Document.Packed(), result: entry.Result,
		charges: entry.Charges, facts: entry.Facts, erased: entry.Erased,
	}
	if action := entry.Action(); action != nil {
		c.action = model.Packed(*action)
	}
	if request := entry.Request; request != nil {
		if request.Standing != nil {
			c.same = request.Standing.Value
		}
		if c.reasons = request.Reasons; request.Proposal != nil {
			c.document = request.Proposal.Document.Packed()
		}
	}
	if entry.Answer != nil {
		c.note = entry.Answer.Note
	}
	if v.contents == nil {
		v.contents = map[uint64]*content{}
	}
	v.contents[entry.Seq] = c
	v.contentsWeight += len(entry.Line())
}

// actionOf returns an operation's action, packed.
func (v *View) actionOf(c *call) finite.Action {
	if c.PayloadAt != 0 {
		return v.contentAt(c.PayloadAt).action
	}
	return v.contentAt(c.Entry).action
}

// WholeAction returns the action of an admit or a request on record, with its
// payload if that is in another entry. It is nil for any other entry.
func (v *View) WholeAction(entry *model.Entry) *finite.Action {
	action := entry.Action()
	if action != nil && entry.PayloadAt != 0 {
		return new(v.contentAt(entry.PayloadAt).action)
	}
	return action
}
