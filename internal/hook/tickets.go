package hook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// ticketLife is how long a ticket is kept for an event that may never come.
const ticketLife = 24 * time.Hour

// A ticket is what one run of the hook hands to the run that finishes its call.
type ticket struct {
	ID     string `json:"id"`
	Ticket string `json:"ticket"`
}

// tickets is a folder with a file for each open call. Losing one only leaves its call's outcome unknown.
type tickets string

func (t tickets) put(key string, held ticket) error {
	text, err := json.Marshal(held)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(t), 0o700); err != nil {
		return err
	}
	// The file gets the key in its name only once it is whole.
	file, err := os.CreateTemp(string(t), "")
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(text); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(string(t), key+"-"+time.Now().UTC().Format("20060102150405.000000000")+filepath.Base(file.Name())))
}

// take removes the newest ticket with a key, since an older one's tool may never have run. It also clears out old ones.
func (t tickets) take(key string) (held ticket, found bool) {
	entries, _ := os.ReadDir(string(t))
	for _, entry := range slices.Backward(entries) {
		name := filepath.Join(string(t), entry.Name())
		if !found && strings.HasPrefix(entry.Name(), key+"-") {
			text, err := os.ReadFile(name)
			found = err == nil && os.Remove(name) == nil && json.Unmarshal(text, &held) == nil
		} else if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > ticketLife {
			_ = os.Remove(name) // Another run may have been first.
		}
	}
	return held, found
}
