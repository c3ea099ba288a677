package transport_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/webtransport-go"

	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// page is a client of WebTransport.
type page struct {
	*webtransport.Session
	t        *testing.T
	stream   *webtransport.Stream
	messages *bufio.Reader
	// certificate is the hash of what the server showed.
	certificate string
}

// visit returns the HTTP status, and the page if that is 200.
func visit(t *testing.T, url, origin string) (*page, int) {
	t.Helper()
	return visitWith(t, &webtransport.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, QUICConfig: &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, MaxStreamReceiveWindow: 512 << 10,
	}}, url, origin)
}

func visitWith(t *testing.T, browser *webtransport.Transport, url, origin string) (*page, int) {
	t.Helper()
	response, session, err := browser.Dial(bounded(t), url, http.Header{"Origin": {origin}}) //nolint:bodyclose // it is the session
	if response == nil {
		t.Fatal(err)
	}
	if err != nil {
		return nil, response.StatusCode
	}
	t.Cleanup(func() { must(t, session.CloseWithError(0, "")) })
	p := &page{Session: session, t: t}
	p.certificate = fmt.Sprintf("%x", sha256.Sum256(session.SessionState().ConnectionState.TLS.PeerCertificates[0].Raw))
	p.stream, err = session.OpenStreamSync(bounded(t))
	must(t, err)
	must(t, p.stream.SetDeadline(time.Now().Add(patience)))
	p.messages = bufio.NewReader(p.stream)
	return p, response.StatusCode
}

func greet(t *testing.T, address, name string) *page {
	t.Helper()
	p, status := visit(t, "https://"+address+protocol.WebPath, "http://localhost:5173")
	if p == nil {
		t.Fatalf("the server answered %d", status)
	}
	p.send((&protocol.Hello{Version: protocol.Version, Guest: name}).Message())
	return p
}

func (p *page) send(message []byte) {
	p.t.Helper()
	_, err := p.stream.Write(protocol.AppendFrame(nil, message))
	must(p.t, err)
}

// expect skips to a message of a type.
func (p *page) expect(kind byte) []byte {
	p.t.Helper()
	for {
		message, err := protocol.ReadFrame(p.messages, protocol.MaxServerMessage)
		if must(p.t, err); message[0] == kind {
			return message
		}
	}
}

func (p *page) endsWith(code protocol.Code, reason string) {
	p.t.Helper()
	if message := p.expect(protocol.CloseMessage); protocol.Code(message[1]) != code || !strings.Contains(string(message[2:]), reason) {
		p.t.Errorf("the page was told %q, want the code %s and %q", message, code, reason)
	}
	if _, err := p.AcceptStream(bounded(p.t)); errors.Is(err, context.DeadlineExceeded) {
		p.t.Error("the session was left open")
	}
}

func TestABrowserPlaysBesideARawClient(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	watcher, p := login(t, client.Dial, s.options("watcher")), greet(t, s.Status().Address, "ann")
	replica, err := local.NewClient(p.expect(protocol.WelcomeMessage), client.Handlers{ViewError: func(err error) { t.Error(err) }})
	must(t, err)
	nodes, err := protocol.ReadNodes(p.expect(protocol.NodesMessage)[1:])
	if must(t, err); slices.Index(nodes.Self.BrowserSHA256, p.certificate) != 0 || p.certificate == s.Status().CertificateSHA256 {
		t.Errorf("a browser was shown the certificate %s by %+v", p.certificate, nodes.Self)
	}

	must(t, replica.Send("add reliably", addend{0.5}))
	// More snapshots than a client is sent without acknowledging them.
	for replica.Stats().Snapshots < 300 || replica.Entity(region.PlayerID("watcher")) == nil {
		datagram, err := p.ReceiveDatagram(bounded(t))
		must(t, err)
		must(t, replica.ReceiveDatagram(datagram, time.Now()))
		must(t, replica.Send("add", addend{1}))
		replica.Flush(time.Now(), func(d []byte) { must(t, p.SendDatagram(d)) }, p.send)
	}
	until(t, watcher, "both kinds of input show", func(r *client.Replica) bool {
		total := r.Entity(region.PlayerID("ann")).Float("Total")
		return total > 1 && total != float64(int(total))
	})
	p.send([]byte{protocol.LogoutMessage})
	p.endsWith(protocol.CodeLoggedOut, "logged out")

	p = greet(t, s.Status().Address, "bob")
	p.expect(protocol.WelcomeMessage)
	eventually(t, "the page is connected", func() bool { return s.Status().Connected == 2 })
	must(t, p.CloseWithError(0, ""))
	eventually(t, "the page is gone", func() bool { return s.Status().Connected == 1 })
	if n := s.Refusals("protocol"); n > 0 {
		t.Errorf("counted %v protocol errors for hanging up", n)
	}

	greet(t, s.Status().Address, "\x1b").endsWith(protocol.CodeDenied, "control character")
	p = greet(t, s.Status().Address, "cat")
	p.expect(protocol.WelcomeMessage)
	go s.Stop()
	p.endsWith(protocol.CodeShutdown, "shutting down")
}

func TestABrowserIsRestartedReassuredAndNeverWaitedFor(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	p := greet(t, s.node("a").Addr().String(), "ann")
	g := s.nextGuest()
	p.expect(protocol.NodesMessage)
	if beat, err := p.messages.ReadByte(); err != nil || beat != 0 {
		t.Fatalf("in place of a heartbeat came %d, %v", beat, err)
	}
	done := make(chan error, 1)
	go func() { done <- g.Restart(t.Context(), s.welcome(900)) }()
	p.expect(protocol.WelcomeMessage)
	p.send([]byte{protocol.ReadyMessage})
	must(t, <-done)

	// It reads no more, and this is far more than its window holds.
	for range 1000 {
		g.SendMessage(make([]byte, 8000))
	}
	eventually(t, "the page is dropped", func() bool { return p.Context().Err() != nil })
}

func TestOnlyPagesOfAllowedOriginsConnect(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		admin            string
		origins          []string
		allowed, refused string
	}{
		{
			"10.0.0.5:7780", nil,
			"http://localhost:3000 https://127.0.0.1 http://[::1]:8 http://10.0.0.5:7780",
			"https://example.com null file:// http://localhost.example.com http://10.0.0.5:7781 http://10.0.0.6:7780",
		},
		{
			":7780", []string{"https://Play.example.com:443/"},
			"https://play.example.com http://node.example.com:7780 http://localhost",
			"http://play.example.com https://play.example.com:8443 https://play.example.com.invalid http://example.com:7780",
		},
		{"127.0.0.1:0", []string{"*"}, "https://example.com null", ""},
	} {
		n := newStage(t).node("a", func(o *network.ServerOptions) {
			o.AdminAddress, o.Origins, o.PublicAddress = test.admin, test.origins, "node.example.com:7777"
		})
		for want, origins := range map[int]string{http.StatusOK: test.allowed, http.StatusForbidden: test.refused} {
			for origin := range strings.FieldsSeq(origins) {
				if _, status := visit(t, "https://"+n.Addr().String()+protocol.WebPath, origin); status != want {
					t.Errorf("with %+v, %s got %d, want %d", test.origins, origin, status, want)
				}
			}
		}
		if _, status := visit(t, "https://"+n.Addr().String()+"/", "http://localhost"); status != http.StatusNotFound {
			t.Errorf("another path got %d", status)
		}
	}
}

// logLines passes on a server's log, a line at a time.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// A browser tells its page nothing, so the log is the only place to learn the cause.
func TestAPageThatIsRefusedIsInTheLog(t *testing.T) {
	t.Parallel()
	lines := make(logLines, 16)
	n := newStage(t).node("a", func(o *network.ServerOptions) { o.Log = slog.New(slog.NewTextHandler(lines, nil)) })
	visit(t, "https://"+n.Addr().String()+protocol.WebPath, "https://example.com")
	select {
	case line := <-lines:
		if !strings.Contains(line, `https://example.com\" is not in server.origins`) || !strings.Contains(line, "client=127.0.0.1:") {
			t.Errorf("the log says %s", line)
		}
	case <-bounded(t).Done():
		t.Error("nothing was logged")
	}
}
