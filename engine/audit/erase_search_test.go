package audit

import (
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/writ/writ/internal/testkit"
)

func TestATextIsFoundInEveryForm(t *testing.T) {
	s := testkit.Must(searchFor([]string{"Zoë.O'Neil@example.com", "Große Straße 5"}))
	for text, want := range map[string]bool{
		`to ZOË.O'NEIL@EXAMPLE.COM.`:                        true,
		"zoe\u0308.o'neil@example.com":                      true,
		`"zo\u00EB.o\u0027neil\u0040example.com"`:           true,
		`"{\"to\":\"zo\\u00eb.o'neil\\u0040example.com\"}"`: true,
		`?to=zo%C3%AB.o%27neil%40example.com`:               true,
		`zo&euml;.o&#39;neil&#x40;example.com`:              true,
		`GROSSE STRASSE 5`:                                  true,
		`street=gro%C3%9Fe+stra%C3%9Fe+5`:                   true,
		`zoe.o'neil@example.com`:                            false,
		`zoë.o'neil@example.org \u12 % &`:                   false,
	} {
		if s.in(text) != want {
			t.Errorf("in %s: got %t", text, !want)
		}
	}
}

func TestATextIsFoundHoweverOftenItIsEscaped(t *testing.T) {
	everyRune := func(text string) string {
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(text)) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return escaped.String()
	}
	pieces := []string{"a", "B", "é", "😀", "@", `"`, "/", "<", "'", "."}
	escapes := []func(string) string{strconv.Quote, strconv.QuoteToASCII, url.PathEscape, html.EscapeString, everyRune}
	var find func(text, quoted string, levels int)
	find = func(text, quoted string, levels int) {
		if !testkit.Must(searchFor([]string{text})).in(quoted) {
			t.Fatalf("%s is not found in %s", text, quoted)
		}
		for i := 0; levels > 0 && i < len(escapes); i++ {
			find(text, escapes[i](quoted), levels-1)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		text := ""
		for range 3 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		find(text, "x"+text+"y", 3)
	}
	find("a< a", "xa&lt ay", 0)
	find("a<a", "xa&lt%253Bay", 0)
}

func TestAnEscapeIsNoPartOfALongerWord(t *testing.T) {
	var words []string
	testkit.Must(searchFor([]string{"pat@example.com"})).eachLongerWord(`"to\npat@example.com ?q=to%20pat@example.com\nexpat@example.com"`,
		func(word string) { words = append(words, word) })
	testkit.Equal(t, "the longer words", strings.Join(words, " "), "expat@example.com")
}
