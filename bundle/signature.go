package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
)

const (
	hashAlgorithm = "SHA-256"
	// maxSignatures is room for the most files with the longest names.
	maxSignatures = 16 << 20
)

var asymmetricAlgorithms = append([]jose.SignatureAlgorithm{jose.EdDSA, jose.ES256, jose.ES384, jose.ES512}, rsaAlgorithms...)

// signatures is the content of .signatures.json.
type signatures struct {
	Tokens []string `json:"signatures"`
}

// claims is the payload of a bundle's token.
type claims struct {
	Files     []signedFile `json:"files"`
	Scope     string       `json:"scope,omitzero"`
	Expires   *float64     `json:"exp,omitzero"`
	NotBefore *float64     `json:"nbf,omitzero"`
}

type signedFile struct {
	Name      string `json:"name"`
	Hash      string `json:"hash"`
	Algorithm string `json:"algorithm"`
	// Size is that of the hashed bytes. OPA neither writes nor reads it.
	Size int64 `json:"size,omitzero"`
}

// allowsSize reports whether a file of this size could be f with other white space: up to 16 times
// the signed size, plus 1 MiB. It spares parsing a huge file only to find that its hash is wrong.
func (f signedFile) allowsSize(size int64) bool { return f.Size == 0 || (size-1<<20)/16 <= f.Size }

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// claimsFor lists files, of which those signed as values must be canonical.
func claimsFor(files map[string][]byte) claims {
	var c claims
	for _, name := range slices.Sorted(maps.Keys(files)) {
		c.Files = append(c.Files, signedFile{name, hashOf(files[name]), hashAlgorithm, int64(len(files[name]))})
	}
	return c
}

// sign returns the content of .signatures.json.
func (c claims) sign(key *PrivateKey) ([]byte, error) {
	payload, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: key.public.algorithms[0], Key: key.signer},
		new(jose.SignerOptions).WithType("JWT").WithHeader("kid", key.public.ID()))
	if err != nil {
		return nil, err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return nil, err
	}
	token, err := signed.CompactSerialize()
	if err != nil {
		return nil, err
	}
	return json.Marshal(signatures{Tokens: []string{token}})
}

// verifySignature returns what a trusted key vouches for, and that key's id.
func verifySignature(file []byte, keys []PublicKey) (claims, string, error) {
	token, err := parseToken(file)
	if err != nil {
		return claims{}, "", err
	}
	header := token.Signatures[0].Header
	var trusted []string
	for _, key := range keys {
		trusted = append(trusted, key.ID())
		if !slices.Contains(key.algorithms, jose.SignatureAlgorithm(header.Algorithm)) {
			continue
		}
		if payload, err := token.Verify(key.key); err == nil {
			signed, err := parseClaims(payload)
			return signed, key.ID(), err
		}
	}
	return claims{}, "", fmt.Errorf("%w: its %s signature names the key %.64q and matches none of the trusted keys (%s)",
		ErrUntrustedKey, header.Algorithm, header.KeyID, strings.Join(trusted, ", "))
}

func parseToken(file []byte) (*jose.JSONWebSignature, error) {
	var listed signatures
	if err := json.Unmarshal(file, &listed); err != nil {
		return nil, malformedFile(signaturesFile, err)
	}
	switch count := len(listed.Tokens); {
	case count == 0:
		return nil, fmt.Errorf("%w: %s lists no signature", ErrUnsigned, signaturesFile)
	case count > 1:
		return nil, fmt.Errorf("%w: %s lists %d signatures, and the format allows one", ErrMalformed, signaturesFile, count)
	}
	token, err := jose.ParseSignedCompact(listed.Tokens[0], asymmetricAlgorithms)
	if refused, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		why := "is not a supported signature"
		if strings.HasPrefix(string(refused.Got), "HS") {
			why = "uses a shared secret, so whoever can verify can also sign"
		}
		return nil, fmt.Errorf("%w: %.20q %s; use an Ed25519, ECDSA or RSA key", ErrAlgorithm, refused.Got, why)
	} else if err != nil {
		return nil, malformedFile(signaturesFile, err)
	}
	return token, nil
}

func parseClaims(payload []byte) (claims, error) {
	var c claims
	if err := json.Unmarshal(payload, &c); err != nil {
		return c, malformedFile(signaturesFile, err)
	}
	if c.Scope != "" {
		// The signer meant it for some verifiers only, and nothing says that this is one.
		return c, fmt.Errorf("%w: its signature is limited to the scope %q; use metadata.writ.name instead", ErrUnsupported, c.Scope)
	}
	return c, nil
}

func (c claims) filesByName() (map[string]signedFile, error) {
	files := make(map[string]signedFile, len(c.Files))
	for _, file := range c.Files {
		name, err := cleanName(file.Name)
		if err != nil {
			return nil, err
		}
		if file.Algorithm != hashAlgorithm {
			return nil, fmt.Errorf("%w: %q is hashed with %q, not %s", ErrAlgorithm, name, file.Algorithm, hashAlgorithm)
		}
		if _, listed := files[name]; listed {
			return nil, fmt.Errorf("%w: the signature lists %q twice", ErrMalformed, name)
		}
		file.Hash = strings.ToLower(file.Hash)
		files[name] = file
	}
	return files, nil
}

// claimTime converts a JWT's NumericDate, or gives zero for none.
func claimTime(seconds *float64) time.Time {
	if seconds == nil {
		return time.Time{}
	}
	const endOfYear9999 = 253402300799
	return time.Unix(int64(min(max(*seconds, 0), endOfYear9999)), 0).UTC()
}
