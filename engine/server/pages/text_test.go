package pages

import (
	"fmt"
	"html"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/visible"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		`<a href="x">&amp;`:               `&lt;a href=&#34;x&#34;&gt;&amp;amp;`,
		"a\u202eb":                        `a<mark>\u202e</mark>b`,
		`a\u202eb`:                        `a\u202eb`,
		"a\r\n\n\nb":                      `a<mark>\r\n\n\n</mark><br>b`,
		"a\n\t\tb":                        `a<mark>\n</mark><br><mark>\t\t</mark>b`,
		"\u00a0\u200b\U000e0041\xff":      `<mark>\u00a0\u200b\U000e0041\xff</mark>`,
		"  a  b ":                         `<mark class="spaces">  </mark>a  b<mark class="spaces"> </mark>`,
		" ":                               `<mark class="spaces"> </mark>`,
		"e\u0301 日本語":                     "e\u0301 日本語",
		"\u0301a":                         `<mark>\u0301</mark>a`,
		"a" + strings.Repeat("\u0301", 6): "a" + strings.Repeat("\u0301", 4) + `<mark>\u0301\u0301</mark>`,
		"שלום עולם 100 200":               "<bdi>שלום עולם</bdi> 100 200",
		"p\u0430\u0443pal, привет":        `p<mark>\u0430\u0443</mark>pal, привет`,
		"١٢ ٣٤":                           "<bdi>١٢</bdi> <bdi>٣٤</bdi>",
	} {
		if got := string(text(in)); got != `<span class="text">`+want+"</span>" {
			t.Errorf("text(%q) = %s, want %s", in, got, want)
		}
	}
}

var (
	ownTags = regexp.MustCompile(`</?(span|bdi|br|mark)( class="\w+")?>`)
	escapes = regexp.MustCompile(`<mark>[^<]*</mark>`)
)

func TestEveryStringCanBeReadBackFromItsHTML(t *testing.T) {
	pieces := []string{"a", " ", "\n", `\`, "n", `\u202e`, "\u202e", "<mark>", "&", `"`, "\u0301", "א", "١", "\x00", "\xff", "\ufffd", "\ufe0f", "😀", "\u0430", "\uff41", "@"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var in string
		for range random.IntN(12) {
			in += pieces[random.IntN(len(pieces))]
		}
		shown := string(text(in))
		if bare := ownTags.ReplaceAllString(shown, ""); strings.ContainsAny(bare, `<>"`) || strings.ContainsFunc(bare, visible.Hidden) {
			t.Fatalf("text(%q) = %q", in, shown)
		}
		unescaped := escapes.ReplaceAllStringFunc(shown, func(mark string) string {
			original, _ := strconv.Unquote(`"` + ownTags.ReplaceAllString(mark, "") + `"`)
			return original
		})
		if back := html.UnescapeString(ownTags.ReplaceAllString(unescaped, "")); back != in {
			t.Fatalf("text(%q) = %q, which reads as %q", in, shown, back)
		}
	}
}

func laidOut(t *testing.T, source string) string {
	t.Helper()
	object, err := finite.ParseObject([]byte(source))
	if err != nil {
		t.Fatal(err)
	}
	shown, err := payload(object)
	if err != nil {
		t.Fatal(err)
	}
	return string(shown)
}

func TestDifferentValuesLookDifferent(t *testing.T) {
	// What is left once styles are gone: quotes, marks, rows and text.
	unstyled := strings.NewReplacer(`<span class="text">`, "", `<span class="string">`, "", `<span class="literal">`, "", "</span>", "")
	seen := map[string]string{}
	for _, value := range []string{
		`5`, `"5"`, `"5 "`, `" 5"`, `[5]`, `{"0":5}`, `[[5]]`, `""`, `[]`, `{}`, `"[]"`, `[[]]`, `[""]`, `null`, `"null"`, `true`, `"true"`,
		`"\n"`, `"\\n"`, `"a\n"`, `"a\nb"`, `"a\nb\n"`, `"a\n\nb"`, `"a\r\nb"`, `{"":1}`, `{"empty key":1}`, `{" ":1}`, `["a,b"]`, `["a","b"]`,
	} {
		look := unstyled.Replace(laidOut(t, `{"v":`+value+`}`))
		if other, taken := seen[look]; taken {
			t.Errorf("%s and %s are both shown as %s", value, other, look)
		}
		seen[look] = value
	}
}

func TestAPayloadIsWholeWhateverItsShape(t *testing.T) {
	var members []string
	for n := range 20_000 {
		members = append(members, fmt.Sprintf(`"k%05d":%d`, n, n))
	}
	for name, c := range map[string]struct {
		source, piece string
		want          int
	}{
		"deep":        {strings.Repeat(`{"k":[`, 30) + `"<k>\u202e"` + strings.Repeat("]}", 30), "k", 31},
		"long list":   {`{"a":[` + strings.Repeat(`"k",`, 20_000) + `"k"]}`, "k", 20_001},
		"many keys":   {"{" + strings.Join(members, ",") + "}", "k", 20_000},
		"many lists":  {`{"a":[` + strings.Repeat(`[["k"]],`, 10_000) + `"k"],"z":"k"}`, "k", 10_002},
		"many breaks": {`{"a":"` + strings.Repeat(`k\n`, 10_000) + `"}`, `k\n`, 10_000},
	} {
		shown := laidOut(t, c.source)
		bare := regexp.MustCompile(`<[^>]*>`).ReplaceAllString(shown, "")
		if got := strings.Count(bare, c.piece); got != c.want || strings.Contains(shown, "\u202e") || strings.Contains(shown, "<k>") {
			t.Errorf("%s: %d of %d are shown: %.300s", name, got, c.want, shown)
		}
		if rows := strings.Count(shown, "<dt"); rows > maxRows+maxRowDepth {
			t.Errorf("%s: %d rows", name, rows)
		}
	}
}

func TestAPayloadWithTooManyEscapesIsShownAsItsJSON(t *testing.T) {
	for _, piece := range []string{"a\x7f", "א1", "<b>😀\u202e\\u202e\n"} {
		object := finite.MustObject(map[string]any{"a": strings.Repeat(piece, maxElements), "z": " last"})
		shown := laidOut(t, object.String())
		_, source, _ := strings.Cut(strings.TrimSuffix(shown, "</span>"), `<span class="json text">`)
		back, err := finite.ParseObject([]byte(html.UnescapeString(source)))
		if err != nil || back.String() != object.String() || strings.ContainsFunc(source, func(r rune) bool { return r < ' ' || r > '~' || r == '<' }) {
			t.Errorf("%q is shown as %.300s (%v)", piece, shown, err)
		}
	}
}

func TestATextWithTooManyEscapesIsShownQuoted(t *testing.T) {
	in := strings.Repeat("<z\u0430 ", maxElements+2)
	shown := string(text(in))
	if back, err := strconv.Unquote(html.UnescapeString(ownTags.ReplaceAllString(shown, ""))); back != in || strings.Count(shown, "<") != 2 {
		t.Errorf("it is shown as %.300s (%v)", shown, err)
	}
}

func TestHugeQuantitiesAndTimes(t *testing.T) {
	huge, _ := finite.ParseQuantity(strings.Repeat("9", 100))
	for got, want := range map[string]string{
		string(number(huge)):                                                 ">9" + strings.Repeat(",999", 33) + "<",
		string(timestamp(finite.Q(yearTenThousand - 1))):                     "31 Dec 9999, 23:59:59 UTC",
		string(timestamp(finite.Q(yearTenThousand))):                         "after the year 9999",
		string(timestamp(huge)):                                              "after the year 9999",
		relative(huge, finite.Q(0)):                                          "in over 1000 years",
		relative(finite.Q(0), finite.Q(61_000)):                              "1 minute ago",
		fmt.Sprint(newMeter(huge, finite.Q(1), huge.Sub(finite.Q(2)), huge)): "{0 999 1000}",
		fmt.Sprint(newMeter(finite.Q(0), finite.Q(0), finite.Q(0), huge)):    "{1000 1000 1000}",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestShortValuesComeBeforeLongOnesAtEveryLevel(t *testing.T) {
	shown := laidOut(t, `{"a":"one\ntwo","b":{"content":"`+strings.Repeat("x", 300)+`","path":"p"},"list":["1\n","2"],"z":1}`)
	keys := regexp.MustCompile(`<dt[^>]*>(?:<span class="text">)?(\w+)`).FindAllStringSubmatch(shown, -1)
	var order string
	for _, key := range keys {
		order += key[1] + " "
	}
	testkit.Equal(t, "the order", order, "z a b path content list 0 1 ")
}

func TestEachLineIsNumberedAndStartsWithItsIndentation(t *testing.T) {
	shown := laidOut(t, `{"v":"if x {\n\t\ty()\n\n}\n\n\n\n\nend"}`)
	var lines []string
	for _, line := range strings.Split(shown, `<span class="line" data-n="`)[1:] {
		lines = append(lines, regexp.MustCompile(`<[^>]*>`).ReplaceAllString(strings.Replace(line, `">`, ":", 1), ""))
	}
	testkit.Equal(t, "the lines", strings.Join(lines, "|"), `1:if x {\n|2:\t\ty()\n|3:\n|4:}\n\n\n\n\n|9:end`)
}

func TestOnlyAnIssuersIDIsShortened(t *testing.T) {
	for id, want := range map[string]string{"https://a.example#ann": "ann", "https://a.example#a#b": "a#b", "x#ann": "x#ann", "https://a.example#": "https://a.example#"} {
		testkit.Equal(t, id, withoutIssuer(id), want)
	}
	testkit.Contains(t, string(person(`https://a"><b>#<i>`)), `title="https://a&#34;&gt;&lt;b&gt;#&lt;i&gt;"`, ">&lt;i&gt;<")
}

func TestAChartsBarsAreToScaleWhateverTheAmounts(t *testing.T) {
	huge, _ := finite.ParseQuantity("1" + strings.Repeat("0", 90))
	rows := []engine.Spending{{Day: "2030-01-01", Capability: "big", Spent: huge}, {Day: "2030-01-02", Capability: "big", Spent: huge.Add(huge)}}
	for n := range 7 {
		rows = append(rows, engine.Spending{Day: "2030-01-03", Capability: fmt.Sprint("small-", n), Spent: finite.Q(1)})
	}
	var bars string
	for _, day := range newChart(rows, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), 4).Days {
		for _, b := range day.Blocks {
			bars += fmt.Sprintf("%d@%d+%d ", b.Series, b.Y, b.Height)
		}
		bars += "|"
	}
	testkit.Equal(t, "the bars", bars, "0@70+70 |0@0+140 |1@139+1 2@138+1 3@137+1 4@136+1 5@135+1 ||")
}
