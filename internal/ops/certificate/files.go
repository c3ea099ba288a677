package certificate

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"
)

// readFiles loads the certificate that the operator has configured.
func readFiles(certFile, keyFile string) (*tls.Certificate, dates, error) {
	const remedy = "correct the path, which is relative to the working folder, or remove both keys for a generated certificate"
	chain, err := os.ReadFile(certFile)
	if err != nil {
		return nil, nil, fmt.Errorf("server.cert_file: %w; %s", err, remedy)
	}
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, nil, fmt.Errorf("server.key_file: %w; %s", err, remedy)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, nil, fmt.Errorf("server.cert_file and server.key_file: %w; give a PEM certificate and its private key", err)
	}
	var all dates
	for i, der := range pair.Certificate {
		parsed, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, nil, fmt.Errorf("server.cert_file: %s is damaged: %w; copy the file again", nameInChain(i), err)
		}
		all = append(all, validity{parsed.NotBefore, parsed.NotAfter})
	}
	return &pair, all, nil
}

type validity struct{ from, until time.Time }

// dates are those of a chain, the server's own certificate first.
type dates []validity

// check returns why clients would refuse the chain at that moment, or nil.
func (d dates) check(now time.Time) error {
	for i, one := range d {
		if now.After(one.until) {
			return fmt.Errorf("server.cert_file: %s expired on %s; renew it", nameInChain(i), one.until.Format(time.RFC3339))
		}
		if now.Before(one.from) {
			return fmt.Errorf("server.cert_file: %s is not valid until %s; wait, or correct this machine's clock",
				nameInChain(i), one.from.Format(time.RFC3339))
		}
	}
	return nil
}

func (d dates) expiry() time.Time {
	first := d[0].until
	for _, one := range d {
		if one.until.Before(first) {
			first = one.until
		}
	}
	return first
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
