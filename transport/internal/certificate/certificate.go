// Package certificate finds or makes the server's TLS certificates.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/worldmesh/worldmesh/internal/atomicfile"
)

// load reads the configured certificate, or else the generated one in the data folder.
// That is made once and kept, so that the hash which clients pin outlives a restart.
func load(certFile, keyFile, dataDir string) (tls.Certificate, error) {
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return certificate, fmt.Errorf("loading the certificate: %w: check server.cert_file and server.key_file", err)
		}
		return certificate, nil
	}
	path := filepath.Join(dataDir, "certificate.pem")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		generated, err := Generate()
		if err == nil {
			err = atomicfile.Create(path, generated)
		}
		if err != nil {
			return tls.Certificate{}, fmt.Errorf("generating a certificate: %w", err)
		}
	}
	certificate, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return certificate, fmt.Errorf("loading %s: %w: delete it to have a new one generated", path, err)
	}
	return certificate, nil
}

// Generate returns a self-signed certificate and its key, as PEM.
func Generate() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	fields := template(time.Now().Add(-time.Hour), time.Now().AddDate(10, 0, 0))
	certificate, err := x509.CreateCertificate(rand.Reader, fields, fields, &key.PublicKey, key)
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

// template has a subject and extensions, without which a browser refuses a certificate.
func template(from, until time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: "worldmesh"},
		DNSNames:    []string{"localhost"},
		NotBefore:   from,
		NotAfter:    until,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
}
