package token

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
)

// A resume token is random bytes and then the name, in unpadded base64url.
const resumeRandomBytes = 32

var errMalformedResume = fmt.Errorf("%w: it is not a resume token; log in again", ErrMalformed)

// NewResume returns a resume token for the client and its hash for the store,
// so that reading the store gives nobody a session. The name must pass CheckName.
func NewResume(name string) (token, hash string) {
	raw := make([]byte, resumeRandomBytes, resumeRandomBytes+len(name))
	_, _ = rand.Read(raw) // documented never to fail
	raw = append(raw, name...)
	return base64.RawURLEncoding.EncodeToString(raw), hashResume(raw)
}

// ParseResume returns the name that a resume token carries and the token's
// hash. The name is unproven until the store has matched the hash.
func ParseResume(token string) (name, hash string, err error) {
	if len(token) > base64.RawURLEncoding.EncodedLen(resumeRandomBytes+maxNameBytes) {
		return "", "", errMalformedResume
	}
	raw, err := base64.RawURLEncoding.Strict().DecodeString(token)
	if err != nil || len(raw) < resumeRandomBytes {
		return "", "", errMalformedResume
	}
	name = string(raw[resumeRandomBytes:])
	if CheckName(name) != nil {
		return "", "", errMalformedResume
	}
	return name, hashResume(raw), nil
}

func hashResume(raw []byte) string {
	sum := sha256.Sum256(raw)
	return hex.EncodeToString(sum[:])
}
