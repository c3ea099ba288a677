package transport_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/ops/certificate"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/client"
)

func wantRefused(t *testing.T, options client.Options, reason string) {
	t.Helper()
	c, err := client.Dial(bounded(t), options)
	if err == nil {
		c.Close()
	}
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want an error with %q", err, reason)
	}
}

func TestGeneratedCertificateIsPinnedAndKept(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	s := start(t, cfg)
	options := s.options("ann")
	login(t, client.Dial, options)
	s.Stop()

	s = start(t, cfg)
	options.Address = s.Status().Address
	login(t, client.Dial, options)

	options.CertificateSHA256 = start(t, settings(t)).Status().CertificateSHA256
	wantRefused(t, options, "not the pinned one")
	options.CertificateSHA256 = "c0ffee"
	wantRefused(t, options, "64 hexadecimal digits")
	options.CertificateSHA256 = ""
	wantRefused(t, options, "x509")
}

func TestCertificateFromFiles(t *testing.T) {
	t.Parallel()
	generated, err := certificate.Generate()
	must(t, err)
	block, key := pem.Decode(generated)
	cfg, folder := settings(t), t.TempDir()
	cfg.Server.CertFile, cfg.Server.KeyFile = filepath.Join(folder, "cert.pem"), filepath.Join(folder, "key.pem")
	must(t, os.WriteFile(cfg.Server.CertFile, pem.EncodeToMemory(block), 0o600))
	if _, err := tryStart(t, cfg); err == nil || !strings.Contains(err.Error(), "server.key_file") {
		t.Fatalf("without the key's file: %v", err)
	}

	must(t, os.WriteFile(cfg.Server.KeyFile, key, 0o600))
	options := start(t, cfg).options("ann")
	if want := fmt.Sprintf("%x", sha256.Sum256(block.Bytes)); options.CertificateSHA256 != want {
		t.Errorf("the server states the hash %s, want %s", options.CertificateSHA256, want)
	}
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(generated)
	options.CertificateSHA256, options.TLS = "", &tls.Config{RootCAs: authorities, ServerName: "localhost"}
	login(t, client.Dial, options)
	options.TLS.ServerName = "another.invalid"
	wantRefused(t, options, "not another.invalid")
}

func TestARenewedCertificateIsServedAndAnnouncedWithoutARestart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "both.pem")
	renew := func() {
		generated, err := certificate.Generate()
		must(t, err)
		must(t, os.WriteFile(file, generated, 0o600))
	}
	renew()
	s := newStage(t)
	n := s.node("a", func(o *network.ServerOptions) { o.CertFile, o.KeyFile = file, file })
	ann, g := n.dial(client.Dial, client.Options{Guest: "ann"})
	pinned := n.Endpoint().CertificateSHA256
	renew()
	eventually(t, "the client knows the new hash", func() bool { return ann.Nodes()[0].CertificateSHA256 != pinned })
	g.Close(protocol.Refuse(protocol.CodeUnavailable, "come again"))
	s.back(ann)
	if shown := greet(t, n.Addr().String(), "bob").certificate; shown != n.Endpoint().CertificateSHA256 || len(n.Endpoint().BrowserSHA256) > 0 {
		t.Errorf("a browser is shown %s by %+v", shown, n.Endpoint())
	}
}
