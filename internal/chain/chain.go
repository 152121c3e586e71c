// Package chain writes and checks the lines of a hash chain.
//
// A line is a JSON object. Its member "hash" is the SHA-256 of all that comes before
// that member. Only "content" may follow. Content holds what may one day have to be
// erased: the hashed part has its digest, so the chain holds without it.
package chain

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
)

const (
	hashMember    = `,"hash":"`
	contentMember = `,"content":`
	hashPrefix    = "sha256:"
	hashSize      = len(hashPrefix) + 2*sha256.Size
)

// Hash returns "sha256:" and a digest in hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	var room [hashSize]byte
	return string(hex.AppendEncode(append(room[:0], hashPrefix...), sum[:]))
}

// Salt returns a random text for content to hold, so that nobody can test guesses
// against its digest once it is erased.
func Salt() string {
	var salt [16]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	return base64.RawURLEncoding.EncodeToString(salt[:])
}

// Seal makes a line of a JSON object and its content, which may be nil.
func Seal(object, content []byte) (line []byte, hash string) {
	body := object[:len(object)-1]
	hash = Hash(body)
	line = make([]byte, 0, len(object)+len(hashMember)+hashSize+len(contentMember)+len(content)+1)
	line = append(append(append(append(line, body...), hashMember...), hash...), '"')
	if content != nil {
		line = append(append(line, contentMember...), content...)
	}
	return append(line, '}'), hash
}

// ErrAltered means that a line is not what was hashed.
var ErrAltered = errors.New("its content does not match its hash")

// Check compares a line with its hash, and its content, if it has any, with its digest.
func Check(line, content []byte, contentHash string) error {
	end := len(line) - len("}")
	if content != nil {
		end -= len(contentMember) + len(content)
		if end < 0 || !bytes.HasPrefix(line[end:], []byte(contentMember)) || !bytes.HasSuffix(line[:len(line)-1], content) || Hash(content) != contentHash {
			return ErrAltered
		}
	}
	body := end - len(hashMember) - hashSize - len(`"`)
	if body < 0 || string(line[body:end]) != hashMember+Hash(line[:body])+`"` {
		return ErrAltered
	}
	return nil
}

// Strip returns a line without its content, and the line itself if it has none. The line must pass [Check].
func Strip(line, content []byte) []byte {
	if content == nil {
		return line
	}
	end := len(line) - len("}") - len(content) - len(contentMember)
	return append(line[:end:end], '}')
}

// HasContent tells, without parsing a line, whether content follows its hash.
func HasContent(line []byte) bool { return bytes.HasSuffix(line, []byte("}}")) }
