package certificate

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"time"
)

const (
	day = 24 * time.Hour
	// longestPinned is the longest validity of a certificate that a browser will pin.
	longestPinned = 14 * day
	// A certificate for browsers is served for one term. It is valid for skew longer at both ends,
	// since players' clocks are often wrong.
	term, skew = 7 * day, 3 * day
)

func termAt(now time.Time) int64 { return now.Unix() / int64(term.Seconds()) }

// forTerm derives a term's certificate for browsers from the lasting one. The result is the same
// every time, so the next can be announced without being stored, and a restart changes no hash.
func forTerm(lasting *tls.Certificate, n int64) (*tls.Certificate, error) {
	secret, err := x509.MarshalPKCS8PrivateKey(lasting.PrivateKey)
	if err != nil {
		return nil, err
	}
	scalar, err := hkdf.Key(sha256.New, secret, nil, fmt.Sprint("worldmesh browser certificate ", n), 32)
	if err != nil {
		return nil, err
	}
	scalar[0] &= 0x7f // below the order of the curve
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar)
	if err != nil {
		return nil, err
	}
	start := time.Unix(n*int64(term.Seconds()), 0)
	der, err := selfSigned(key, start.Add(-skew), start.Add(term+skew))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// repeatable signs as RFC 6979 does, without randomness.
type repeatable struct{ key *ecdsa.PrivateKey }

func (r repeatable) Public() crypto.PublicKey { return r.key.Public() }

func (r repeatable) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return r.key.Sign(nil, digest, options)
}

// pinnable reports whether a browser accepts a certificate by its hash.
func pinnable(leaf *x509.Certificate) bool {
	key, ok := leaf.PublicKey.(*ecdsa.PublicKey)
	return ok && key.Curve == elliptic.P256() && leaf.NotAfter.Sub(leaf.NotBefore) <= longestPinned
}
