// Package devdir keeps a development directory: its tokens, its store and its dev.json.
// Whoever can read the directory holds every token.
package devdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine/server/identity"
	"github.com/writ/writ/engine/sqlite"
	"github.com/writ/writ/internal/textfile"
)

// The files that every development server uses.
const (
	InfoFile     = "dev.json"
	TokensFile   = "tokens.json"
	DatabaseFile = "writ.db"
)

// Tokens are the bearer tokens of the four principals.
type Tokens struct {
	Owner    string `json:"owner"`
	Reviewer string `json:"reviewer"`
	Agent    string `json:"agent"`
	Host     string `json:"host"`
}

// Of returns a principal's token, or "" if there is no such principal.
func (t Tokens) Of(id string) string {
	return map[string]string{Owner: t.Owner, Reviewer: t.Reviewer, Agent: t.Agent, Host: t.Host}[id]
}

// Info is the content of dev.json.
type Info struct {
	URL    string `json:"url"`
	Tokens Tokens `json:"tokens"`
}

// ReadInfo returns how to reach the server that runs in a directory.
func ReadInfo(dir string) (info Info, err error) {
	err = ReadJSON(filepath.Join(dir, InfoFile), &info)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("no development server runs in %s: %w", dir, err)
	}
	return info, err
}

// Prepare makes the directory, private to its owner, and returns its tokens.
func Prepare(dir string) (Tokens, error) {
	if dir == "" {
		return Tokens{}, errors.New("development needs a directory for its state (--dir)")
	}
	if err := makePrivate(dir); err != nil {
		return Tokens{}, err
	}
	return sharedTokens(dir)
}

// OpenStore opens the store of a directory that has been prepared.
func OpenStore(ctx context.Context, dir string) (*sqlite.Store, error) {
	return sqlite.Open(ctx, filepath.Join(dir, DatabaseFile))
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSticky != 0 {
		return fmt.Errorf("%s is shared with other users; name a directory of your own", dir)
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	// An empty directory gets a .gitignore, which keeps the tokens out of a repository around it.
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}

// sharedTokens returns the directory's tokens, which the first process makes.
func sharedTokens(dir string) (tokens Tokens, err error) {
	path := filepath.Join(dir, TokensFile)
	fresh := Tokens{identity.NewToken(), identity.NewToken(), identity.NewToken(), identity.NewToken()}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = writeJSON(path, fresh, os.Link); err == nil || errors.Is(err, fs.ErrExist) {
			info, err = os.Lstat(path)
		}
	}
	if err != nil {
		return Tokens{}, err
	}
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return Tokens{}, fmt.Errorf("other users may have read or written %s; delete it to get new tokens", path)
	}
	err = ReadJSON(path, &tokens)
	if err != nil || min(len(tokens.Owner), len(tokens.Reviewer), len(tokens.Agent), len(tokens.Host)) < len(fresh.Owner) {
		return Tokens{}, errors.Join(fmt.Errorf("%s does not hold four tokens; delete it to get new ones", path), err)
	}
	return tokens, nil
}

// ReadJSON reads one of the directory's files.
func ReadJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if text, err = textfile.Decode(text); err != nil || json.Unmarshal(text, into) != nil {
		return fmt.Errorf("%s is damaged", path)
	}
	return nil
}

// WriteJSON replaces one of the directory's files.
func WriteJSON(path string, value any) error { return writeJSON(path, value, os.Rename) }

// writeJSON puts a whole file, of mode 0600, in place by linking or renaming it.
func writeJSON(path string, value any, place func(from, to string) error) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(append(text, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return place(file.Name(), path)
}
