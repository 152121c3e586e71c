package bundle

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"

	"github.com/go-jose/go-jose/v4"
)

const (
	minRSABits       = 2048
	generatedRSABits = 3072
)

// A KeyType is a kind of key that [GenerateKey] makes.
type KeyType string

// The key types.
const (
	Ed25519 KeyType = "ed25519"
	ECDSA   KeyType = "ecdsa" // P-256
	RSA     KeyType = "rsa"   // 3072 bits
)

// A PublicKey verifies bundles. The zero value verifies none.
//
// The key decides the algorithm: EdDSA for Ed25519; ES256, ES384 or ES512 for P-256, P-384 or P-521;
// and any of RS256 to RS512 and PS256 to PS512 for RSA of at least 2048 bits.
type PublicKey struct {
	key crypto.PublicKey
	der []byte
	// algorithms are those that suit the key. The first is the one to sign with.
	algorithms []jose.SignatureAlgorithm
}

// A PrivateKey signs bundles.
type PrivateKey struct {
	signer crypto.Signer
	public PublicKey
}

// GenerateKey makes a signing key.
func GenerateKey(keyType KeyType) (*PrivateKey, error) {
	var (
		signer crypto.Signer
		err    error
	)
	switch keyType {
	case Ed25519:
		_, signer, err = ed25519.GenerateKey(rand.Reader)
	case ECDSA:
		signer, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case RSA:
		signer, err = rsa.GenerateKey(rand.Reader, generatedRSABits)
	default:
		err = fmt.Errorf("unknown key type %q; use %s, %s or %s", keyType, Ed25519, ECDSA, RSA)
	}
	if err != nil {
		return nil, err
	}
	return newPrivateKey(signer)
}

func newPrivateKey(key crypto.PrivateKey) (*PrivateKey, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, unsupportedKey(key)
	}
	public, err := newPublicKey(signer.Public())
	if err != nil {
		return nil, err
	}
	return &PrivateKey{signer: signer, public: public}, nil
}

var (
	rsaAlgorithms   = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
	curveAlgorithms = map[elliptic.Curve]jose.SignatureAlgorithm{
		elliptic.P256(): jose.ES256, elliptic.P384(): jose.ES384, elliptic.P521(): jose.ES512,
	}
)

func newPublicKey(key crypto.PublicKey) (PublicKey, error) {
	var algorithms []jose.SignatureAlgorithm
	switch key := key.(type) {
	case ed25519.PublicKey:
		algorithms = []jose.SignatureAlgorithm{jose.EdDSA}
	case *ecdsa.PublicKey:
		algorithm, ok := curveAlgorithms[key.Curve]
		if !ok {
			return PublicKey{}, fmt.Errorf("the curve %s is not supported; use P-256, P-384 or P-521", key.Params().Name)
		}
		algorithms = []jose.SignatureAlgorithm{algorithm}
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits {
			return PublicKey{}, fmt.Errorf("an RSA key of %d bits is too weak; the least is %d", bits, minRSABits)
		}
		algorithms = rsaAlgorithms
	default:
		return PublicKey{}, unsupportedKey(key)
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	return PublicKey{key: key, der: der, algorithms: algorithms}, err
}

func unsupportedKey(key crypto.PublicKey) error {
	return fmt.Errorf("a key of type %T cannot sign bundles; use Ed25519, ECDSA or RSA", key)
}

// Public returns the key that verifies what k signs.
func (k *PrivateKey) Public() PublicKey { return k.public }

// PEM returns the key as an unencrypted PKCS #8 block.
func (k *PrivateKey) PEM() ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(k.signer)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// PEM returns the key as a PKIX block.
func (k PublicKey) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.der})
}

// ID returns the first 16 hex digits of the SHA-256 of the key's PKIX encoding.
func (k PublicKey) ID() string {
	sum := sha256.Sum256(k.der)
	return hex.EncodeToString(sum[:8])
}

// Algorithm returns the JWS algorithm that [Build] uses with this key, which is
// what OPA's --signing-alg flag wants to be told.
func (k PublicKey) Algorithm() string {
	if len(k.algorithms) == 0 {
		return ""
	}
	return string(k.algorithms[0])
}
