package model

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/finite"
)

// content is the part of a line that lies beside the chain: payloads, documents,
// results, and whatever may quote them.
type content struct {
	Salt          string        `json:"salt"`
	Payload       finite.Object `json:"payload,omitzero"`
	Preconditions finite.Object `json:"preconditions,omitzero"`
	Document      finite.Object `json:"document,omitzero"`
	Identity      string        `json:"identity,omitzero"`
	// Same is the value in the offer of the decision or the request.
	Same string `json:"same,omitzero"`
	// Reasons are the decision's or the request's, and Refusal holds the refusal's.
	Reasons []string `json:"reasons,omitempty"`
	Refusal []string `json:"refusal,omitempty"`
	Cause   string   `json:"cause,omitzero"`
	Note    string   `json:"note,omitzero"`
	// Digest and Start are the excerpt's.
	Digest string `json:"digest,omitzero"`
	Start  string `json:"start,omitzero"`
	// A result is in Result if it is compact JSON, and otherwise in ResultBytes.
	Result      jsontext.Value `json:"result,omitzero"`
	ResultBytes []byte         `json:"resultBytes,omitempty"`
	// Per and Facts have one member for each of the entry's charges and facts. Per is left out if all are empty.
	Per   []string      `json:"per,omitempty"`
	Facts []factContent `json:"facts,omitempty"`
}

type factContent struct {
	Keys  []string       `json:"keys,omitempty"`
	Value jsontext.Value `json:"value,omitzero"`
	Cause string         `json:"cause,omitzero"`
}

func (c *content) empty() bool {
	return c.Payload.IsZero() && c.Preconditions.IsZero() && c.Document.IsZero() &&
		len(c.Identity)+len(c.Same)+len(c.Reasons)+len(c.Refusal)+len(c.Cause)+len(c.Note)+len(c.Digest)+len(c.Result)+len(c.ResultBytes)+len(c.Per)+len(c.Facts) == 0
}

// split returns a copy of the entry without its content, and that content.
func (e *Entry) split() (chained Entry, c content) {
	chained = *e
	chained.Document, chained.Cause, chained.Result = finite.Object{}, "", nil
	c.Document, c.Cause = e.Document, e.Cause
	if action := e.Action(); action != nil && e.PayloadAt == 0 {
		c.Payload, c.Preconditions = action.Payload, action.Preconditions
	}
	if d := e.Decision; d != nil {
		if c.Identity, c.Reasons = d.Identity, d.Reasons; len(d.Reasons) > 0 || d.Standing != nil {
			chained.Decision = new(*d)
			chained.Decision.Reasons, chained.Decision.Standing = nil, d.Standing.WithValue("")
		}
		if d.Standing != nil {
			c.Same = d.Standing.Value
		}
	}
	if r := e.Refusal; r != nil {
		c.Refusal, chained.Refusal = r.Reasons, &Refusal{Code: r.Code, Requests: r.Requests}
	}
	if r := e.Request; r != nil {
		c.Reasons, chained.Request = r.Reasons, new(*r)
		if r.Standing != nil {
			c.Same, chained.Request.Standing = r.Standing.Value, r.Standing.WithValue("")
		}
		if chained.Request.Reasons = nil; r.Proposal != nil {
			c.Document, chained.Request.Proposal = r.Proposal.Document, &Proposal{Command: r.Proposal.Command}
		}
	}
	if a := e.Answer; a != nil {
		c.Note, chained.Answer = a.Note, new(*a)
		chained.Answer.Note = ""
	}
	if x := e.Excerpt; x != nil {
		c.Digest, c.Start, chained.Excerpt = x.Digest, x.Start, new(*x)
		chained.Excerpt.Digest, chained.Excerpt.Start = "", ""
	}
	if slices.ContainsFunc(e.Charges, func(charge Charge) bool { return charge.Per != "" }) {
		for i := range e.Charges {
			c.Per = append(c.Per, e.Charges[i].Per)
		}
	}
	for _, fact := range e.Facts {
		c.Facts = append(c.Facts, factContent{fact.Keys, fact.Value, fact.Cause})
	}
	if isCompactJSON(e.Result) {
		c.Result = e.Result
	} else {
		c.ResultBytes = e.Result
	}
	return chained, c
}

// join puts content back where split took it from.
func (e *Entry) join(c *content) {
	e.Document, e.Cause, e.Result = c.Document, c.Cause, c.ResultBytes
	if c.Result != nil {
		e.Result = c.Result
	}
	if action := e.Action(); action != nil {
		action.Payload, action.Preconditions = c.Payload, c.Preconditions
	}
	if e.Decision != nil {
		e.Decision.Identity, e.Decision.Reasons, e.Decision.Standing = c.Identity, c.Reasons, e.Decision.Standing.WithValue(c.Same)
	}
	if e.Refusal != nil {
		e.Refusal.Reasons = c.Refusal
	}
	if e.Request != nil {
		if e.Request.Reasons, e.Request.Standing = c.Reasons, e.Request.Standing.WithValue(c.Same); e.Request.Proposal != nil {
			e.Request.Proposal.Document = c.Document
		}
	}
	if e.Answer != nil {
		e.Answer.Note = c.Note
	}
	if e.Excerpt != nil {
		e.Excerpt.Digest, e.Excerpt.Start = c.Digest, c.Start
	}
	for i := range min(len(c.Per), len(e.Charges)) {
		e.Charges[i].Per = c.Per[i]
	}
	for i, fact := range c.Facts[:min(len(c.Facts), len(e.Facts))] {
		e.Facts[i].Keys, e.Facts[i].Value, e.Facts[i].Cause = fact.Keys, fact.Value, fact.Cause
	}
}

// Texts returns all that the entry's content says. Payloads, documents and values are JSON, and a result may be.
func (e *Entry) Texts() []string {
	_, c := e.split()
	texts := slices.Concat([]string{c.Identity, c.Same, c.Cause, c.Note, c.Start, string(e.Result)}, c.Reasons, c.Refusal, c.Per)
	for _, object := range []finite.Object{c.Payload, c.Preconditions, c.Document} {
		if !object.IsZero() {
			texts = append(texts, object.String())
		}
	}
	for _, fact := range c.Facts {
		texts = append(append(texts, fact.Keys...), string(fact.Value), fact.Cause)
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// isCompactJSON reports whether a result can be embedded in a line unchanged. The brackets leave room for the
// nesting that a line, and a page of lines, add.
func isCompactJSON(result jsontext.Value) bool {
	if len(result) == 0 || !result.IsValid() {
		return false
	}
	nested := slices.Concat(jsontext.Value("[[[[[["), result, jsontext.Value("]]]]]]"))
	return nested.Format(jsontext.PreserveRawStrings(true)) == nil && bytes.Equal(nested[6:len(nested)-6], result)
}
