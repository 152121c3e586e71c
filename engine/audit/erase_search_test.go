package audit

import (
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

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
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 3, 8).Draw(t, "text"), "")
		quoted := "x" + text + "y"
		for _, escape := range rapid.SliceOfN(rapid.IntRange(0, 4), 0, 3).Draw(t, "escapes") {
			quoted = []func(string) string{strconv.Quote, strconv.QuoteToASCII, url.PathEscape, html.EscapeString, everyRune}[escape](quoted)
		}
		if !testkit.Must(searchFor([]string{text})).in(quoted) {
			t.Fatalf("%s is not found in %s", text, quoted)
		}
	})
}
