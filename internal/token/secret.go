package token

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
	path := filepath.Join(dataDir, secretFileName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createSecret(path); err == nil {
			text, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load the login secret: %w; configure a secret or choose another data folder", err)
	}
	secret := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err := checkSecret(secret); err != nil {
		return nil, fmt.Errorf("%s: %w, or delete the file to get a new one", path, err)
	}
	return secret, nil
}

// createSecret links a finished file into place. Unlike a rename, a link never
// replaces the secret of a process that got there first.
func createSecret(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, secretFileName+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()

	random := make([]byte, minSecretBytes)
	_, _ = rand.Read(random) // documented never to fail
	_, err = draft.WriteString(hex.EncodeToString(random) + "\n")
	if err == nil {
		err = draft.Sync()
	}
	if closeErr := draft.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func checkSecret(secret []byte) error {
	if len(secret) < minSecretBytes {
		return fmt.Errorf("the login secret has %d bytes and needs at least %d; use a longer, random one", len(secret), minSecretBytes)
	}
	return nil
}
