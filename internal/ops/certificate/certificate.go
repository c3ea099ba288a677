// Package certificate finds or makes the server's TLS certificates.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
)

// loadGenerated reads the lasting certificate in the data folder. It is made once and kept, so that
// the hash which clients pin outlives a restart.
func loadGenerated(dataDir string) (*tls.Certificate, error) {
	path := filepath.Join(dataDir, "certificate.pem")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		generated, err := Generate()
		if err == nil {
			err = atomicfile.Create(path, generated)
		}
		if err != nil {
			return nil, fmt.Errorf("generating a certificate: %w", err)
		}
	}
	certificate, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w: delete it to have a new one generated", path, err)
	}
	return &certificate, nil
}

// Generate returns a self-signed certificate and its key, as PEM.
func Generate() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// A pin is for good, and RFC 5280 sets this date aside for a certificate that does not expire.
	certificate, err := selfSigned(key, time.Unix(0, 0), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC))
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), nil
}

// selfSigned returns the same certificate whenever it is given the same. It has a subject and
// extensions, without which a browser refuses it.
//
// Its name and serial number come from the key. Firefox refuses a certificate while it remembers
// another with the same two, as it would after a page's node has died.
func selfSigned(key *ecdsa.PrivateKey, from, until time.Time) ([]byte, error) {
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	fields := &x509.Certificate{
		Subject:      pkix.Name{CommonName: fmt.Sprintf("worldmesh %x", id[:8])},
		SerialNumber: new(big.Int).SetBytes(id[:16]),
		DNSNames:     []string{"localhost"},
		NotBefore:    from,
		NotAfter:     until,
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	return x509.CreateCertificate(nil, fields, fields, &key.PublicKey, repeatable{key})
}
