package gate

import (
	"strings"
	"testing"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
)

func TestFactsAreMadeFromResultsThatAreNotStored(t *testing.T) {
	for name, test := range map[string]struct{ result, seen, other string }{
		"structured content": {`{"structuredContent":{"n":1},"content":[{"type":"text","text":"{\"n\":2}"}]}`, `{"n":1}`, `{"n":2}`},
		"text that is JSON":  {`{"content":[{"type":"text","text":"{\"n\":2}"}]}`, `{"n":2}`, `{"n":1}`},
		"other text":         {`{"content":[{"type":"text","text":"a"},{"type":"image"},{"type":"text","text":"b"}]}`, `"a\nb"`, `"a"`},
	} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, func(t *testing.T, w *world) {
				s := newScript(t)
				w.widen(finite.AmendMission{Actions: []string{"later"}})
				s.define("later", "")
				c := w.connect(s)
				s.answerWith(`"result":` + test.result)
				c.call("read", `{}`)
				s.answerWith(`"result":{"isError":true,"structuredContent":` + test.other + `}`)
				c.call("read", `{}`)
				s.answerWith(done)
				testkit.Contains(t, c.call("later", `{"expected":`+test.other+`}`), "is denied")
				testkit.Equal(t, "a call that needs the fact", c.call("later", `{"expected":`+test.seen+`}`), "done")
				for _, entry := range testkit.Must(w.engine.Journal(t.Context(), host, "m", engine.Page{})).Items {
					testkit.Equal(t, "a result is on record", entry.HasResult, false)
				}
			})
		})
	}
}

func TestAResultThatIsTooLongMakesItsFactUnreadable(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world) {
		s := newScript(t)
		w.widen(finite.AmendMission{Actions: []string{"later"}})
		s.define("later", "")
		c := w.connect(s)
		c.call("read", `{}`)
		s.answerWith(`"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", 2<<20) + `"}]}`)
		testkit.Equal(t, "the result's length", len(c.call("read", `{}`)), 2<<20)
		testkit.Contains(t, c.call("later", `{"expected":"done"}`), "is denied", "unreadable")
		testkit.Equal(t, "books", w.books(), "spent 2, reserved 0")
	})
}
