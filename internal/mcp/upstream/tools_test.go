package upstream

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/mcp/wire"
	"github.com/writ/writ/internal/testkit"
)

func TestPagingFollowsTheRevisionAndSurvivesAServerThatPagesBadly(t *testing.T) {
	page := func(tool, cursor string) string {
		return `"result":{"tools":[{"name":"` + tool + `"}],"nextCursor":` + cursor + `}`
	}
	for name, test := range map[string]struct {
		revision string
		// pages go by the cursor as it is sent, and "*" is for any other.
		pages map[string]string
		want  string
	}{
		"an empty cursor":            {wire.NewestRevision, map[string]string{``: page("a", `""`), `""`: page("b", `null`)}, "ab"},
		"an empty cursor of old":     {lastSessionRevision, map[string]string{``: page("a", `""`), `""`: page("b", `null`)}, "a"},
		"a cursor that is ignored":   {wire.NewestRevision, map[string]string{"*": page("a", `""`)}, "a"},
		"a circle":                   {wire.NewestRevision, map[string]string{`"1"`: page("b", `"2"`), "*": page("a", `"1"`)}, "ab"},
		"a cursor that is refused":   {wire.NewestRevision, map[string]string{``: page("a", `""`), "*": `"error":{"code":-32602,"message":"no"}`}, "a"},
		"a number":                   {wire.NewestRevision, map[string]string{``: page("a", `2`), `2`: page("b", `null`)}, "ab"},
		"an empty page on the way":   {wire.NewestRevision, map[string]string{``: `"result":{"tools":[],"nextCursor":"1"}`, `"1"`: page("b", `null`)}, "b"},
		"empty pages without an end": {wire.NewestRevision, map[string]string{``: page("a", `"1"`), "*": `"result":{"tools":[],"nextCursor":"1"}`}, "a"},
	} {
		listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var request struct {
				ID     rawJSON `json:"id"`
				Method string  `json:"method"`
				Params struct {
					Cursor rawJSON `json:"cursor"`
				} `json:"params"`
			}
			if json.Unmarshal(testkit.Must(io.ReadAll(r.Body)), &request) != nil || request.ID == nil {
				w.WriteHeader(http.StatusAccepted)
				return
			}
			answer, ok := test.pages[string(request.Params.Cursor)]
			if request.Method != "tools/list" {
				answer = fmt.Sprintf(`"result":{"protocolVersion":%q,"supportedVersions":[%[1]q]}`, test.revision)
			} else if !ok {
				answer = test.pages["*"]
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
		}))
		server := testkit.Must(Dial(t.Context(), Endpoint{URL: listening.URL}, nil))
		catalog, err := server.Tools(t.Context())
		testkit.Check(t, errors.Join(err, server.Close()))
		listening.Close()
		var got strings.Builder
		for _, tool := range catalog.Tools {
			got.WriteString(tool.Name)
		}
		testkit.Equal(t, name, got.String(), test.want)
	}
}
