package clients_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/quic-go/quic-go" //nolint:depguard // the server has no way to serve the certificate of the vectors and close on cue

	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region"
)

func init() {
	builders = append(builders, func(t *testing.T) []program { return []program{cPlayer(t)} })
}

// buildC makes a target of the C client's Makefile, and returns the path of a program that it has built.
func buildC(t *testing.T, target, built string) string {
	t.Helper()
	build := exec.CommandContext(t.Context(), toolchain(t, "sh"), "../.ci/ensure-c", "make", "-C", "c", target)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return toolchain(t, "../.tools/c-build/"+built)
}

func cPlayer(t *testing.T) program {
	return program{"c-quic", "quic", []string{buildC(t, "player", "sanitized/test/player")}}
}

func TestTheCExampleWalksAndLogsOut(t *testing.T) {
	example := buildC(t, "package", "package/example/walk")
	server, err := servertest.Start(t, servertest.Config(t), "field", func(g *region.Game) error {
		heroes, controls := region.NewKind[hero](g, "hero", region.KindOptions{}), region.NewInput[walk](g, "control")
		heroes.Avatar(region.AvatarHooks[hero]{})
		heroes.Each(g.Phase("walk"), func(c *region.Ctx, _ *hero) {
			for in := range controls.Received(c) {
				c.Pos.X += float64(in.X)
			}
		})
		return nil
	}, launch.Extras{})
	must(t, err)
	status := server.Status()
	output, err := runExample(t, []string{"hero "}, example, status.Address, status.CertificateSHA256)
	if err != nil || !regexp.MustCompile(`(?s)^hero \w{16} is at .*\nwalked to .*\nlogged_out: `).MatchString(output) {
		t.Fatalf("the example has ended with %v after:\n%s", err, output)
	}
}

// listenAsTheVectors returns a QUIC listener with the certificate of the vectors, whose key has a seed of zeros.
func listenAsTheVectors(t *testing.T) (listener *quic.Listener, pin string) {
	var vectors struct {
		Certificate struct {
			DER    string `json:"der_hex"`
			SHA256 string `json:"sha256"`
		} `json:"certificate"`
	}
	text, err := os.ReadFile("../docs/vectors.json")
	must(t, err)
	must(t, json.Unmarshal(text, &vectors))
	der, err := hex.DecodeString(vectors.Certificate.DER)
	must(t, err)
	certificate := tls.Certificate{Certificate: [][]byte{der}, PrivateKey: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{protocol.ALPN}, MinVersion: tls.VersionTLS13}
	listener, err = quic.ListenAddr("127.0.0.1:0", config, &quic.Config{EnableDatagrams: true})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, vectors.Certificate.SHA256
}

func TestTheCClientGreetsOnlyAServerThatItTrusts(t *testing.T) {
	player := cPlayer(t)
	listener, pin := listenAsTheVectors(t)
	for _, wrong := range []struct{ pin, reason string }{{strings.Repeat("0", 64), "not the pinned one"}, {"", "no authority"}} {
		p := player.start(t, "wary", listener.Addr().String(), wrong.pin, "mallory")
		if closed := p.await("closed", 0); closed.Code != "unreachable" || !strings.Contains(closed.Text, wrong.reason) {
			t.Errorf("with the pin %q the client has ended with %+v", wrong.pin, closed)
		}
		p.awaitExit()
	}

	p := player.start(t, "trusting", listener.Addr().String(), pin, "ada")
	conn, err := listener.Accept(testkit.Bounded(t))
	must(t, err)
	stream, err := conn.AcceptStream(testkit.Bounded(t))
	must(t, err)
	hello, err := protocol.ReadFrame(bufio.NewReader(stream), 8192)
	if must(t, err); !strings.Contains(string(hello), `"guest":"ada"`) {
		t.Errorf("the first hello is %q", hello)
	}
	must(t, conn.SendDatagram(make([]byte, 1150))) // it fails if the client allows no snapshot of that size
	must(t, conn.CloseWithError(3, "not today"))
	if closed := p.await("closed", 0); closed.Code != "denied" || closed.Text != "not today" {
		t.Errorf("the client has ended with %+v", closed)
	}
	p.awaitExit()
}
