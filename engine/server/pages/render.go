package pages

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/internal/visible"
)

//go:embed templates assets
var files embed.FS

// sections has each page's place in the navigation.
var sections = map[string]string{
	"signin": "", "failure": "", "inbox": "inbox", "request": "", "answers": "answers", "standing": "standing",
	"missions": "missions", "create": "missions", "mission": "missions", "confirm": "missions",
	"calls": "missions", "call": "missions", "memory": "missions", "journal": "missions",
}

func parseTemplates(base string) (map[string]*template.Template, error) {
	shared, err := template.New("layout.html").Funcs(template.FuncMap{
		"text": text, "names": names, "payload": payload, "number": number, "count": count, "timestamp": timestamp, "relative": relative,
		"someNames": someNames, "person": person, "named": named, "plain": visible.Text, "briefValue": briefValue, "result": result,
		"minutes": minutes, "span": span, "covered": covered, "id": encodeID,
		"link":      func(path ...string) string { return base + strings.Join(path, "") },
		"mission":   func(id string, rest ...string) string { return base + missionPath(id) + strings.Join(rest, "") },
		"request":   func(id string, rest ...string) string { return base + requestPath(id) + strings.Join(rest, "") },
		"operation": func(mission, id string) string { return base + missionPath(mission) + "/operations/" + encodeID(id) },
		"asset": func(name string) (string, error) {
			content, err := files.ReadFile("assets/" + name)
			version := sha256.Sum256(content)
			return fmt.Sprintf("%s/assets/%s?v=%x", base, name, version[:6]), err
		},
	}).ParseFS(files, "templates/layout.html", "templates/parts/*.html")
	if err != nil {
		return nil, err
	}
	templates := map[string]*template.Template{}
	for name := range sections {
		own, err := shared.Clone()
		if err != nil {
			return nil, err
		}
		if templates[name], err = own.ParseFS(files, "templates/"+name+".html"); err != nil {
			return nil, err
		}
	}
	return templates, nil
}

// A frame is what every page has around its own content.
type frame struct {
	Name, Section, Title string
	// Who has no id unless somebody is signed in.
	Who  engine.Principal
	CSRF string
	// Here is the page to return to after a change of account.
	Here string
	// Result is what the form that led here has done. Undone says that it was never sent.
	Result string
	Undone bool
	// SessionPath is set on a development server's private pages.
	SessionPath string
	Page        any
}

// render writes nothing unless the whole page can be written, so that no payload is cut short.
func (v *visit) render(status int, name, title string, page any) error {
	var out bytes.Buffer
	content := frame{
		Name: name, Section: sections[name], Title: visible.Text(title),
		Who: v.caller.Principal, CSRF: v.session.csrf(), Here: localPage(v.next), Page: page,
	}
	if content.Who.ID != "" {
		content.Result, content.Undone = v.takeResult(), !v.posted() && v.query(unsentParameter) != ""
		v.forgetReturnPage()
	}
	if v.Dev && v.site == v.private {
		content.SessionPath = v.base
	}
	if err := v.templates[name].Execute(&out, content); err != nil {
		return err
	}
	if v.hold != nil {
		v.hold.Shrink(out.Cap()) // A slow reader holds no more than the page.
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Content-Length", strconv.Itoa(out.Len()))
	v.w.WriteHeader(status)
	_, _ = out.WriteTo(v.w) // fails only if the browser has gone
	return nil
}

func serveAsset(v *visit) error {
	name := "assets/" + v.r.PathValue("name")
	if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
		return errNoPage
	}
	v.w.Header().Set("Cache-Control", "public, max-age=3600")
	http.ServeFileFS(v.w, v.r, files, name)
	return nil
}
