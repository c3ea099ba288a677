package certificate

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"time"
)

// readFiles loads the certificate that the operator has configured.
func readFiles(certFile, keyFile string) (*tls.Certificate, chain, error) {
	const remedy = "correct the path, which is relative to the working folder, or remove both keys for a generated certificate"
	text, err := os.ReadFile(certFile)
	if err != nil {
		return nil, nil, fmt.Errorf("server.cert_file: %w; %s", err, remedy)
	}
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, nil, fmt.Errorf("server.key_file: %w; %s", err, remedy)
	}
	pair, err := tls.X509KeyPair(text, key)
	if err != nil {
		return nil, nil, fmt.Errorf("server.cert_file and server.key_file: %w; give a PEM certificate and its private key", err)
	}
	var all chain
	for i, der := range pair.Certificate {
		parsed, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, nil, fmt.Errorf("server.cert_file: %s is damaged: %w; copy the file again", nameInChain(i), err)
		}
		all = append(all, parsed)
	}
	return &pair, all, nil
}

// chain is a configured certificate, the server's own first.
type chain []*x509.Certificate

// check returns why clients would refuse the chain at that moment, or nil.
func (c chain) check(now time.Time) error {
	for i, one := range c {
		if now.After(one.NotAfter) {
			return fmt.Errorf("server.cert_file: %s expired on %s; renew it", nameInChain(i), one.NotAfter.Format(time.RFC3339))
		}
		if now.Before(one.NotBefore) {
			return fmt.Errorf("server.cert_file: %s is not valid until %s; wait, or correct this machine's clock",
				nameInChain(i), one.NotBefore.Format(time.RFC3339))
		}
	}
	return nil
}

func (c chain) expiry() time.Time {
	return slices.MinFunc(c, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

func nameInChain(i int) string {
	if i == 0 {
		return "the certificate"
	}
	return fmt.Sprintf("certificate %d of the chain", i+1)
}

func fileVersion(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintln(info.ModTime(), info.Size(), info.Mode())
}
