package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// validFor returns a certificate and its key, as PEM.
func validFor(t *testing.T, from, until time.Duration) []byte {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	fields := &x509.Certificate{NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(until)}
	der, err := x509.CreateCertificate(rand.Reader, fields, fields, &key.PublicKey, key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
}

// replace gives the file a time that differs from its last, however coarse the system's are.
func replace(t *testing.T, path string, content []byte) {
	t.Helper()
	modified := time.Now()
	if old, err := os.Stat(path); err == nil {
		modified = old.ModTime().Add(time.Minute)
	}
	must(t, os.WriteFile(path, content, 0o600))
	must(t, os.Chtimes(path, modified, modified))
}

func TestACertificateOutsideItsDatesIsRefusedAndTheGoodOneStays(t *testing.T) {
	for want, bad := range map[string][]byte{
		"the certificate expired on":            validFor(t, -2*day, -day),
		"the certificate is not valid until":    validFor(t, day, 2*day),
		"certificate 2 of the chain expired on": append(validFor(t, -day, day), validFor(t, -2*day, -day)...),
	} {
		file := filepath.Join(t.TempDir(), "both.pem")
		replace(t, file, bad)
		if _, err := Keep(file, file, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the start gave %v, want %q", err, want)
		}

		replace(t, file, validFor(t, -day, day))
		k, err := Keep(file, file, "")
		must(t, err)
		good := k.Current()
		replace(t, file, bad)
		if changed, err := k.Refresh(time.Now()); changed || err == nil || !strings.Contains(err.Error(), want) || k.Current() != good {
			t.Errorf("the renewal gave %t and %v, want %q", changed, err, want)
		}
	}
}

func TestARenewalThatCameEarlyIsTakenOnceItIsValid(t *testing.T) {
	file := filepath.Join(t.TempDir(), "both.pem")
	replace(t, file, validFor(t, -day, day))
	k, err := Keep(file, file, "")
	must(t, err)
	replace(t, file, validFor(t, time.Hour, 30*day))
	if _, err := k.Refresh(time.Now()); err == nil {
		t.Fatal("it was taken early")
	}
	if changed, err := k.Refresh(time.Now().Add(time.Minute)); changed || err != nil {
		t.Errorf("while it waits: %t, %v", changed, err)
	}
	if changed, err := k.Refresh(time.Now().Add(2 * time.Hour)); !changed || err != nil {
		t.Errorf("once it is valid: %t, %v", changed, err)
	}
}

func TestACertificateThatExpiresInUseIsReportedOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "both.pem")
	replace(t, file, append(validFor(t, -day, 9*day), validFor(t, -day, day)...))
	k, err := Keep(file, file, "")
	must(t, err)
	if _, err := k.Refresh(time.Now().Add(2 * day)); err == nil || !strings.Contains(err.Error(), "expired on") {
		t.Errorf("after the expiry: %v", err)
	}
	if _, err := k.Refresh(time.Now().Add(3 * day)); err != nil {
		t.Errorf("it was reported again: %v", err)
	}
}

func TestAGeneratedCertificateKeepsItsPinAtAnyDate(t *testing.T) {
	data := t.TempDir()
	k, err := Keep("", "", data)
	must(t, err)
	if leaf := k.Current().Raw.Leaf; leaf.NotAfter.Year() != 9999 || leaf.NotBefore.Year() > 2000 {
		t.Errorf("a new one is valid from %s to %s", leaf.NotBefore, leaf.NotAfter)
	}

	// A data folder can hold one that was made for ten years.
	old := validFor(t, -2*day, -day)
	replace(t, filepath.Join(data, "certificate.pem"), old)
	k, err = Keep("", "", data)
	must(t, err)
	if block, _ := pem.Decode(old); string(k.Current().Raw.Certificate[0]) != string(block.Bytes) {
		t.Error("the certificate that clients pin was replaced")
	}
	browser, err := x509.ParseCertificate(k.Current().Browser.Certificate[0])
	if must(t, err); browser.NotAfter.Before(time.Now()) {
		t.Errorf("the one for browsers expired on %s", browser.NotAfter)
	}
}

// Firefox refuses a certificate while it remembers another with the same issuer and serial number.
func TestNoTwoCertificatesShareAnIssuerOrASerialNumber(t *testing.T) {
	seen := map[string]bool{}
	for range 3 {
		k, err := Keep("", "", t.TempDir())
		must(t, err)
		all := [][]byte{k.Current().Raw.Certificate[0], k.Current().Browser.Certificate[0]}
		_, err = k.Refresh(time.Now().Add(term))
		must(t, err)
		for _, der := range append(all, k.Current().Browser.Certificate[0]) {
			leaf, err := x509.ParseCertificate(der)
			must(t, err)
			for _, name := range []string{"the issuer " + leaf.Issuer.String(), "the serial number " + leaf.SerialNumber.String()} {
				if seen[name] {
					t.Errorf("%s is used again", name)
				}
				seen[name] = true
			}
		}
	}
}
