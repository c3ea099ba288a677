package transport

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/certificate"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

// CheckCertificate returns why a server would not start with these PEM files, or nil.
// An empty certFile stands for a generated certificate, which is always good.
func CheckCertificate(certFile, keyFile string) error {
	if certFile == "" {
		return nil
	}
	_, err := certificate.Keep(certFile, keyFile, "")
	return err
}

func (s *server) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if slices.Contains(hello.SupportedProtos, protocol.ALPN) {
		return s.certificates.Current().Raw, nil
	}
	return s.certificates.Current().Browser, nil
}

// CertificateExpiry returns when the certificate in use, or the first of its chain, expires.
func (s *server) CertificateExpiry() time.Time { return s.certificates.Current().Expiry }
