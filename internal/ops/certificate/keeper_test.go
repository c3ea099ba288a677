package certificate

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

var must = testkit.Must

func TestTheCertificateForBrowsersRenewsItselfWithAnOverlap(t *testing.T) {
	data := t.TempDir()
	k, err := Keep("", "", data)
	must(t, err)
	restarted, err := Keep("", "", data)
	must(t, err)
	var days []*Set
	for now := time.Now(); len(days) < 30; now = now.Add(day) {
		_, err := k.Refresh(now)
		must(t, err)
		_, err = restarted.Refresh(now)
		must(t, err)
		set := k.Current()
		days = append(days, set)
		leaf, err := x509.ParseCertificate(set.Browser.Certificate[0])
		must(t, err)
		must(t, leaf.CheckSignature(leaf.SignatureAlgorithm, leaf.RawTBSCertificate, leaf.Signature))
		if !pinnable(leaf) || leaf.NotAfter.Sub(leaf.NotBefore) >= 14*day || now.Sub(leaf.NotBefore) < day || leaf.NotAfter.Sub(now) < day {
			t.Errorf("on %s the certificate is valid from %s to %s", now, leaf.NotBefore, leaf.NotAfter)
		}
		if weekAgo := days[max(len(days)-8, 0)]; !slices.Contains(weekAgo.BrowserSHA256, hash(set.Browser)) {
			t.Errorf("on day %d the hashes of a week ago no longer work", len(days))
		}
		if set.RawSHA256 != days[0].RawSHA256 || !slices.Equal(set.BrowserSHA256, restarted.Current().BrowserSHA256) {
			t.Errorf("on day %d the lasting hash has changed, or a restart changes the others", len(days))
		}
	}
	other, err := Keep("", "", t.TempDir())
	if must(t, err); slices.Contains(days[0].BrowserSHA256, other.Current().BrowserSHA256[0]) {
		t.Error("two servers have the same certificate")
	}
}

func TestAConfiguredCertificateIsReloadedOnceItIsWhole(t *testing.T) {
	folder, modified := t.TempDir(), time.Now()
	write := func(name string, content []byte) string {
		path := filepath.Join(folder, name)
		modified = modified.Add(time.Second)
		must(t, os.WriteFile(path, content, 0o600))
		must(t, os.Chtimes(path, modified, modified))
		return path
	}
	lasting, err := Generate()
	must(t, err)
	k, err := Keep(write("cert", lasting), write("key", lasting), "")
	must(t, err)
	first := k.Current()
	if first.Browser != first.Raw || len(first.BrowserSHA256) > 0 {
		t.Errorf("a lasting certificate gives browsers the hashes %q", first.BrowserSHA256)
	}

	brief, err := forTerm(first.Raw, termAt(time.Now()))
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(brief.PrivateKey)
	must(t, err)
	write("cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: brief.Certificate[0]}))
	if _, err := k.Refresh(time.Now()); err == nil || k.Current() != first {
		t.Errorf("a certificate without its key gave %v", err)
	}
	if changed, err := k.Refresh(time.Now()); changed || err != nil {
		t.Errorf("files that have not changed gave %t, %v", changed, err)
	}
	write("key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	changed, err := k.Refresh(time.Now())
	if set := k.Current(); !changed || err != nil || set.RawSHA256 != hash(brief) || !slices.Equal(set.BrowserSHA256, []string{hash(brief)}) {
		t.Errorf("after the renewal: %t, %v, %+v", changed, err, set)
	}
}
