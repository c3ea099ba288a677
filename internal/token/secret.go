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

	"github.com/worldmesh/worldmesh/internal/atomicfile"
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

func createSecret(path string) error {
	random := make([]byte, minSecretBytes)
	_, _ = rand.Read(random) // documented never to fail
	return atomicfile.Create(path, []byte(hex.EncodeToString(random)+"\n"))
}

func checkSecret(secret []byte) error {
	if len(secret) < minSecretBytes {
		return fmt.Errorf("the login secret has %d bytes and needs at least %d; use a longer, random one", len(secret), minSecretBytes)
	}
	return nil
}
