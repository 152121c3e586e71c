// Package settings adds hooks to a coding agent's settings file and takes them out again.
// Everything else in the file stays as it is, down to its comments and line ends.
package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/writ/writ/internal/textfile"
)

const byteOrderMark = "\ufeff"

// A Dialect is what a client can read. Some run no hook at all from a file that they cannot.
type Dialect struct {
	Comments, ByteOrderMark bool
	// Switch is a JSON pointer to a setting that turns all hooks off when its value is Off.
	Switch, Off string
	// Disabled is a JSON pointer to a list of the names of hooks that do not run.
	Disabled string
}

// A Hook is a handler for all tools at one event.
type Hook struct {
	Event   string
	Handler Handler
}

// A Handler is a hook's entry in the settings. All clients spell it alike, though not all have a Name or OnFailure.
type Handler struct {
	Name      string `json:"name,omitzero"`
	Type      string `json:"type"`
	Command   string `json:"command"`
	Timeout   int64  `json:"timeout"`
	OnFailure string `json:"onFailure,omitzero"`
}

// A File is a settings file, which need not exist yet. Ours tells which commands are for [File.Set] to replace.
type File struct {
	Name    string
	Dialect Dialect
	Ours    func(command string) bool
}

// Set makes the given hooks the only ones of ours in the file, and reports whether that changed it.
func (f File) Set(hooks []Hook) (changed bool, err error) {
	saved, err := os.ReadFile(f.Name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	edited, err := f.edit(saved, hooks)
	if err != nil {
		return false, fmt.Errorf("%s: %w; it is unchanged", f.Name, err)
	}
	if bytes.Equal(edited, saved) {
		return false, nil
	}
	return true, replace(f.Name, edited)
}

func (f File) edit(saved []byte, hooks []Hook) ([]byte, error) {
	text, err := textfile.Decode(saved)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("it is not JSON (%w)", err)
	}
	if len(hooks) > 0 {
		if err := f.Dialect.check(root, hooks[0].Handler.Name); err != nil {
			return nil, err
		}
	}
	if err := newEditor(text, f.Ours).set(&root, hooks); err != nil {
		return nil, err
	}
	edited := root.Pack()
	if len(hooks) == 0 && bytes.Equal(edited, text) {
		return saved, nil
	}
	if f.Dialect.ByteOrderMark && bytes.HasPrefix(saved, []byte(byteOrderMark)) {
		edited = append([]byte(byteOrderMark), edited...)
	}
	return edited, nil
}

// check makes sure that the client would run the file's hooks.
func (d Dialect) check(root hujson.Value, name string) error {
	text := root.Pack()
	plain, err := hujson.Standardize(bytes.Clone(text))
	if err != nil {
		return err
	}
	line := func(offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	// Standardize blanks out comments and trailing commas, and moves nothing.
	for i := 0; i < len(text) && !d.Comments; i++ {
		if text[i] == '/' && plain[i] != '/' {
			return fmt.Errorf("line %d has a comment, with which this client runs none of the file's hooks; remove it", line(i))
		}
	}
	for value := range root.All() {
		if last := lastOf(value); last != nil && last.AfterExtra != nil {
			return fmt.Errorf("line %d has a comma before a closing bracket, with which this client runs none of the file's hooks; remove it", line(last.EndOffset))
		}
	}
	if _, err := jsontext.NewDecoder(bytes.NewReader(plain)).ReadValue(); err != nil {
		return err
	}
	if setting := root.Find(d.Switch); d.Switch != "" && setting != nil {
		if literal, ok := setting.Value.(hujson.Literal); ok && string(literal) == d.Off {
			return fmt.Errorf("line %d turns all hooks off; remove it", line(setting.StartOffset))
		}
	}
	if list := root.Find(d.Disabled); d.Disabled != "" && list != nil {
		for value := range list.All() {
			if literal, ok := value.Value.(hujson.Literal); ok && literal.String() == name {
				return fmt.Errorf("line %d turns the hook %q off; remove that name", line(value.StartOffset), name)
			}
		}
	}
	return nil
}

// replace writes through a link, and never leaves an existing file half written.
func replace(name string, text []byte) error {
	target, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, text, 0o600))
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(target), ".writ-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(text)
	if err := cmp.Or(err, file.Chmod(info.Mode().Perm()), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}
