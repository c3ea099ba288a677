package token

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
)

const (
	secretFileName = "login.secret"
	// minSecretBytes is the size of the hash, the least that HS256 allows.
	minSecretBytes = 32
)

// LoadSecret returns the key that signs login tokens: the configured one, or
// else the one in dataDir/login.secret, which it creates on first use. The key
// is the file's text without surrounding white space, not its decoding, so it
// can be pasted into a config file or a login service.
func LoadSecret(configured, dataDir string) ([]byte, error) {
	if configured != "" {
		if err := checkSecret([]byte(configured)); err != nil {
			return nil, err
		}
		return []byte(configured), nil
	}
	secret, err := ReadSecret(dataDir)
	if secret != nil || err != nil {
		return secret, err
	}
	return KeepSecret(dataDir, NewSecret())
}

// SecretPath returns the file that has a generated secret.
func SecretPath(dataDir string) string { return filepath.Join(dataDir, secretFileName) }

// ReadSecret returns the secret in a data folder, or nil if it has none.
func ReadSecret(dataDir string) ([]byte, error) {
	text, err := os.ReadFile(SecretPath(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, unloadable(err)
	}
	secret := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err := checkSecret(secret); err != nil {
		return nil, fmt.Errorf("%s: %w, or delete the file to get a new one, and serve once with --new-secret", SecretPath(dataDir), err)
	}
	return secret, nil
}

// KeepSecret puts a secret in a data folder unless that has one, and returns the one that is there.
func KeepSecret(dataDir string, secret []byte) ([]byte, error) {
	if err := atomicfile.Create(SecretPath(dataDir), fmt.Appendf(nil, "%s\n", secret)); err != nil {
		return nil, unloadable(err)
	}
	kept, err := ReadSecret(dataDir)
	if kept == nil && err == nil {
		err = unloadable(fmt.Errorf("%s is a link to nothing", SecretPath(dataDir)))
	}
	return kept, err
}

// ReplaceSecret puts a secret in a data folder in place of any other.
func ReplaceSecret(dataDir string, secret []byte) error {
	return atomicfile.Replace(SecretPath(dataDir), fmt.Appendf(nil, "%s\n", secret))
}

// NewSecret returns a random secret, as text.
func NewSecret() []byte {
	random := make([]byte, minSecretBytes)
	_, _ = rand.Read(random) // documented never to fail
	return hex.AppendEncode(nil, random)
}

// Fingerprint tells secrets apart, and may be stored and shown.
func Fingerprint(secret []byte) string {
	sum := sha256.Sum256(append([]byte("the fingerprint of a login secret\x00"), secret...))
	return hex.EncodeToString(sum[:6])
}

func unloadable(err error) error {
	return fmt.Errorf("cannot load the login secret: %w; configure a secret or choose another data folder", err)
}

func checkSecret(secret []byte) error {
	if len(secret) < minSecretBytes {
		return fmt.Errorf("the login secret has %d bytes and needs at least %d; use a longer, random one", len(secret), minSecretBytes)
	}
	return nil
}
