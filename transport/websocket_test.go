package transport_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/client"
	"github.com/worldmesh/worldmesh/transport/internal/websock"
)

func (s *server) overWebSocket(name string) client.Options {
	options := s.options(name)
	options.Transport = client.WebSocket
	return options
}

func wantCode(t *testing.T, err error, code client.Code, reason string) {
	t.Helper()
	if closed, ok := errors.AsType[*client.CloseError](err); !ok || closed.Code != code || !strings.Contains(closed.Reason, reason) {
		t.Fatalf("got %v, want %s with %q", err, code, reason)
	}
}

func TestWebSocketsPlayBesideQUIC(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	plain := s.overWebSocket("plain")
	plain.CertificateSHA256 = ""
	players := []*client.Client{login(t, client.Dial, plain), login(t, client.Dial, s.overWebSocket("pinned")), login(t, client.Dial, s.options("quic"))}
	for _, c := range players {
		for range 100 {
			must(t, c.Send("add reliably", addend{1}))
		}
		must(t, c.Send("add", addend{0.5}))
	}
	for _, c := range players {
		until(t, c, "all inputs of the others show", func(r *client.Replica) bool {
			total := 0.0
			for e := range r.Others() {
				total += e.Float("Total")
			}
			return total == 201
		})
		eventually(t, "the round trip is known", func() bool { return c.RoundTrip() > 0 })
	}
	replacement := login(t, client.Dial, s.overWebSocket("plain"))
	<-players[0].Done()
	wantCode(t, players[0].Err(), client.CodeReplaced, "")
	must(t, replacement.Logout(bounded(t)))

	stranger := s.overWebSocket("")
	stranger.Token = "made up"
	_, err := client.Dial(bounded(t), stranger)
	wantCode(t, err, client.CodeDenied, "token")
	stranger.CertificateSHA256 = strings.Repeat("0", 64)
	if _, err = client.Dial(bounded(t), stranger); err == nil || !strings.Contains(err.Error(), "not the pinned one") {
		t.Errorf("a wrong pin gives %v", err)
	}
}

func TestAWebSocketBehindATLSProxyCountsAsItsClientAndResumes(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Login.Guests, cfg.Limits.ConnectionsPerAddress = "always", 2
	s := start(t, cfg)
	var from atomic.Pointer[string]
	from.Store(new("192.0.2.1"))
	var newest atomic.Pointer[net.Conn]
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: s.Status().Address})
		r.Out.Header.Set("X-Forwarded-For", *from.Load())
	}})
	proxy.Config.ConnState = func(conn net.Conn, _ http.ConnState) { newest.Store(&conn) }
	proxy.StartTLS()
	defer proxy.Close()
	through := func(name string) client.Options {
		options := s.options(name)
		transport, _ := proxy.Client().Transport.(*http.Transport)
		options.Address, options.CertificateSHA256, options.TLS = "wss://"+proxy.Listener.Addr().String()+"/play", "", transport.TLSClientConfig
		return options
	}
	login(t, client.Dial, through("ann"))
	login(t, client.Dial, through("bob"))
	_, err := client.Dial(bounded(t), through("cat"))
	wantCode(t, err, client.CodeLimit, "connections_per_address")

	from.Store(new("192.0.2.2"))
	cat := login(t, client.Dial, through("cat"))
	must(t, (*newest.Load()).Close())
	until(t, cat, "the session is back", func(r *client.Replica) bool { return r.Stats().Reconnects > 0 && r.Self() != nil })
}

func (s *server) rawWebSocket(path string, header http.Header, subprotocols ...string) (socket *websocket.Conn, status int) {
	socket, response, err := websocket.Dial(bounded(s.t), "ws://"+s.Status().Address+path, //nolint:bodyclose // the library does
		&websocket.DialOptions{HTTPHeader: header, Subprotocols: subprotocols})
	if response == nil {
		s.t.Fatal(err)
	}
	if err == nil {
		s.t.Cleanup(func() { _ = socket.CloseNow() })
	}
	return socket, response.StatusCode
}

func TestTheWebSocketPortTakesOnlyPlayers(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Server.Origins = []string{"https://game.example"}
	s := start(t, cfg)
	for _, test := range []struct {
		path, origin, subprotocol string
		want                      int
	}{
		{"/play", "https://game.example", "worldmesh", http.StatusSwitchingProtocols},
		{"/play", "https://other.example", "worldmesh", http.StatusForbidden},
		{"/play", "", "chat", http.StatusBadRequest},
		{"/v1/status", "", "worldmesh", http.StatusNotFound},
	} {
		if _, got := s.rawWebSocket(test.path, http.Header{"Origin": {test.origin}}, test.subprotocol); got != test.want {
			t.Errorf("%+v gives %d", test, got)
		}
	}
}

func TestABadWebSocketClientIsToldWhy(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	hello := protocol.AppendFrame([]byte{websock.StreamMessage}, (&protocol.Hello{Version: protocol.Version, Guest: "ann"}).Message())
	for name, test := range map[string]struct {
		forwardedFor string
		message      []byte
		code         protocol.Code
		reason       string
	}{
		"empty":           {"", nil, protocol.CodeProtocol, "start with 0"},
		"unknown":         {"", []byte{2}, protocol.CodeProtocol, "start with 0"},
		"large":           {"", bytes.Repeat([]byte{websock.DatagramMessage}, 2000), protocol.CodeProtocol, "too large"},
		"a distant guest": {"192.0.2.1", hello, protocol.CodeDenied, "own machine"},
	} {
		socket, _ := s.rawWebSocket("/play", http.Header{"X-Forwarded-For": {test.forwardedFor}}, "worldmesh")
		must(t, socket.Write(bounded(t), websocket.MessageBinary, test.message))
		_, answer, err := socket.Read(bounded(t))
		must(t, err)
		if !bytes.Contains(answer, []byte{protocol.CloseMessage, byte(test.code)}) || !bytes.Contains(answer, []byte(test.reason)) {
			t.Errorf("%s: the answer is %q", name, answer)
		}
		must(t, socket.CloseNow())
	}
}

func TestAProxyThatHidesItsClientLetsNoGuestIn(t *testing.T) {
	t.Parallel()
	plain, cfg := start(t, settings(t)), settings(t)
	cfg.Server.WebSocketURL = "wss://play.example/1"
	hello := protocol.AppendFrame([]byte{websock.StreamMessage}, (&protocol.Hello{Version: protocol.Version, Guest: "ann"}).Message())
	for name, test := range map[string]struct {
		server *server
		host   string
		header http.Header
	}{
		"a configured proxy": {server: start(t, cfg)},
		"a public name":      {server: plain, host: "play.example"},
		"a made-up address":  {server: plain, header: http.Header{"X-Forwarded-For": {"127.0.0.1"}}},
		"no address":         {server: plain, header: http.Header{"X-Forwarded-For": {"unknown"}}},
		"another header":     {server: plain, header: http.Header{"Forwarded": {"for=192.0.2.1"}}},
	} {
		socket, _, err := websocket.Dial(bounded(t), "ws://"+test.server.Status().Address+"/play", //nolint:bodyclose // the library does
			&websocket.DialOptions{Host: test.host, HTTPHeader: test.header, Subprotocols: []string{"worldmesh"}})
		must(t, err)
		must(t, socket.Write(bounded(t), websocket.MessageBinary, hello))
		_, answer, err := socket.Read(bounded(t))
		if must(t, err); !bytes.Contains(answer, []byte("own machine")) {
			t.Errorf("with %s the answer is %.80q", name, answer)
		}
		must(t, socket.CloseNow())
	}
}

func TestOneClientOfAProxyCannotUseUpAllHandshakes(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Limits.ConnectionsPerAddress = 1
	s := start(t, cfg)
	statusFor := func(client string) int {
		_, status := s.rawWebSocket("/play", http.Header{"X-Forwarded-For": {client}}, "worldmesh")
		return status
	}
	for n := 0; statusFor("192.0.2.1") != http.StatusTooManyRequests; n++ {
		if n == 200 {
			t.Fatal("the client's handshakes have no limit of their own")
		}
	}
	if status := statusFor("192.0.2.2"); status != http.StatusSwitchingProtocols {
		t.Errorf("another client gets %d", status)
	}
}

func TestATakenTCPPortIsNamedAndCanBeDoneWithout(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Server.WebSocket = false
	s := start(t, cfg)
	if status := s.Status(); status.WebSocket {
		t.Errorf("the status is %+v", status)
	}
	// Only the failure is certain: whether UDP has the same number free is up to chance.
	taken, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	cfg = settings(t)
	cfg.Server.Listen = taken.Addr().String()
	if _, err = tryStart(t, cfg); err == nil || !strings.Contains(err.Error(), "--listen") {
		t.Errorf("the start gives %v", err)
	}
}
