package approvers_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/writ/writ/engine/approvers"
)

// Ids are stored in journals and named in policies, so their form is fixed.
func TestPrincipalIDForm(t *testing.T) {
	fits := strings.Repeat("é", 254)
	for _, c := range []struct{ issuer, subject, want string }{
		{"", "lead", "lead"},
		{"", "https://a.example#lead", "https://a.example#lead"},
		{"https://a.example/realm", "auth0|7#x", "https://a.example/realm#auth0|7#x"},
		{"a#b%", "c", "a%23b%25#c"},
		{"i", fits, "i#" + fits},
		{"i", fits + "é", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("i#"+fits+"é")))},
	} {
		if got := (approvers.Reviewer{Issuer: c.issuer, Subject: c.subject}).ID(); got != c.want {
			t.Errorf("id of %q, %q = %q, want %q", c.issuer, c.subject, got, c.want)
		}
	}
}

func TestNoTwoPeopleShareAPrincipalID(t *testing.T) {
	pieces := []string{"", "a", "A", "#", "%", "%23", "23", "\xff", "\ufffd", strings.Repeat("x", 128)}
	texts := map[string]bool{}
	for _, a := range pieces {
		for _, b := range pieces {
			texts[a+b] = true
		}
	}
	delete(texts, "")
	seen := map[string][2]string{}
	for issuer := range texts {
		for subject := range texts {
			id := approvers.PrincipalID(issuer, subject)
			if other, taken := seen[id]; taken {
				t.Fatalf("%q is the id of both %q and %q", id, other, [2]string{issuer, subject})
			}
			if !utf8.ValidString(id) || utf8.RuneCountInString(id) > 256 {
				t.Fatalf("%q is not text of at most 256 code points", id)
			}
			seen[id] = [2]string{issuer, subject}
		}
	}
}
