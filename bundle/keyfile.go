package bundle

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/writ/writ/internal/durable"
	"github.com/writ/writ/internal/textfile"
)

// ReadPublicKeys returns every key in the given PEM files.
func ReadPublicKeys(paths ...string) ([]PublicKey, error) {
	var all []PublicKey
	for _, path := range paths {
		keys, err := readKeyFile(path, ParsePublicKeys)
		if err != nil {
			return nil, err
		}
		all = append(all, keys...)
	}
	return all, nil
}

// ReadPrivateKey returns the key in a PEM file.
func ReadPrivateKey(path string) (*PrivateKey, error) {
	return readKeyFile(path, ParsePrivateKey)
}

func readKeyFile[K any](path string, parse func([]byte) (K, error)) (key K, err error) {
	if strings.Contains(path, "-----BEGIN") {
		// The usual error would copy what may be a secret into a log.
		return key, errors.New("a key was given where the name of its file is wanted")
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return key, fmt.Errorf("cannot read the key: %w", err)
	}
	if key, err = parse(file); err != nil {
		return key, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// ParsePublicKeys returns the keys in PEM text, of which there is at least one: PKIX, PKCS #1 or a
// certificate, whose dates and issuer are not checked. It refuses a private key.
func ParsePublicKeys(file []byte) ([]PublicKey, error) {
	blocks, err := pemBlocks(file)
	if err != nil {
		return nil, err
	}
	keys := make([]PublicKey, len(blocks))
	for i, block := range blocks {
		key, err := parsePublicBlock(block)
		if err != nil {
			return nil, err
		}
		if keys[i], err = newPublicKey(key); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func parsePublicBlock(block *pem.Block) (crypto.PublicKey, error) {
	switch {
	case block.Type == "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case block.Type == "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case block.Type == "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	case strings.HasSuffix(block.Type, "PRIVATE KEY"):
		return nil, errors.New("this is a private key, which belongs only where bundles are signed; " +
			"give its public key (openssl pkey -pubout prints it)")
	default:
		return nil, fmt.Errorf("a PEM block of type %q is not a public key", block.Type)
	}
}

// ParsePrivateKey returns the one key in PEM text: unencrypted PKCS #8, PKCS #1 or SEC 1.
func ParsePrivateKey(file []byte) (*PrivateKey, error) {
	blocks, err := pemBlocks(file)
	if err != nil {
		return nil, err
	}
	var private []*pem.Block
	for _, block := range blocks {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			private = append(private, block)
		}
	}
	switch {
	case len(private) == 0:
		return nil, fmt.Errorf("this is a %q block; signing needs the private key", blocks[0].Type)
	case len(private) > 1:
		return nil, fmt.Errorf("there are %d private keys; a bundle is signed with one", len(private))
	}
	key, err := parsePrivateBlock(private[0])
	if err != nil {
		return nil, err
	}
	return newPrivateKey(key)
}

func parsePrivateBlock(block *pem.Block) (crypto.PrivateKey, error) {
	switch {
	case block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "":
		return nil, errors.New("the key is encrypted; decrypt it first (openssl pkey does)")
	case block.Type == "PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	default:
		return nil, fmt.Errorf("the format %q is not supported; convert the key to PKCS #8", block.Type)
	}
}

func pemBlocks(file []byte) ([]*pem.Block, error) {
	text, err := textfile.Decode(file)
	if err != nil {
		return nil, err
	}
	var blocks []*pem.Block
	// pem.Decode skips a damaged block, which would drop a trusted key unnoticed.
	undecoded := bytes.Count(text, []byte("-----BEGIN"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		undecoded--
		if block.Type != "EC PARAMETERS" {
			blocks = append(blocks, block)
		}
	}
	switch {
	case undecoded > 0:
		return nil, errors.New("a PEM block is damaged: cut short, indented, or not at the start of a line")
	case len(blocks) == 0:
		return nil, errors.New("there is no PEM key here (writ keygen makes one; shared secrets are not accepted)")
	}
	return blocks, nil
}

// WriteFiles writes the key pair, the private half readable by its owner only.
// It never overwrites a file, and leaves neither behind if it fails.
func (k *PrivateKey) WriteFiles(privatePath, publicPath string) error {
	private, err := k.PEM()
	if err != nil {
		return err
	}
	if err := createKeyFile(privatePath, private, 0o600); err != nil {
		return err
	}
	if err := createKeyFile(publicPath, k.public.PEM(), 0o644); err != nil {
		return errors.Join(err, os.Remove(privatePath))
	}
	return nil
}

func createKeyFile(path string, content []byte, mode fs.FileMode) error {
	err := durable.Create(path, content, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w, and a key never replaces one", path, fs.ErrExist)
	}
	return err
}
