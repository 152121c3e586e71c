package audit

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/mod/sumdb/note"

	"github.com/writ/writ/internal/durable"
)

// A SigningKey signs one store's checkpoints. Make one for each store, and keep it outside the store.
type SigningKey struct{ signer note.Signer }

// A PublicKey checks what a [SigningKey] signed.
type PublicKey struct{ verifier note.Verifier }

// GenerateKey writes a new key pair to two files, which must not exist. Signatures show the name.
func GenerateKey(name, privateFile, publicFile string) error {
	private, public, err := note.GenerateKey(rand.Reader, name)
	if err != nil {
		return err
	}
	if _, err := note.NewVerifier(public); err != nil {
		return fmt.Errorf("%.100q cannot name a key; use text without spaces or +, such as writ.example.com", name)
	}
	if err := durable.Create(privateFile, []byte(private+"\n"), 0o600); err != nil {
		return err
	}
	if err := durable.Create(publicFile, []byte(public+"\n"), 0o644); err != nil {
		return errors.Join(err, os.Remove(privateFile))
	}
	return nil
}

// ReadSigningKey reads the private file that [GenerateKey] wrote.
func ReadSigningKey(path string) (SigningKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return SigningKey{}, err
	}
	signer, err := note.NewSigner(string(bytes.TrimSpace(text)))
	if err != nil {
		return SigningKey{}, fmt.Errorf("%s is not a private key for checkpoints; writ audit keygen makes one", path)
	}
	return SigningKey{signer}, nil
}

// ReadPublicKey reads the public file that [GenerateKey] wrote.
func ReadPublicKey(path string) (PublicKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return PublicKey{}, err
	}
	verifier, err := note.NewVerifier(string(bytes.TrimSpace(text)))
	if err != nil {
		return PublicKey{}, fmt.Errorf("%s is not a public key for checkpoints; name the .pub file from writ audit keygen", path)
	}
	return PublicKey{verifier}, nil
}

func (k SigningKey) sign(text string) (string, error) {
	signed, err := note.Sign(&note.Note{Text: text}, k.signer)
	return string(signed), err
}
