package transport

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/transport/internal/socket"
)

func TestPortZeroOutlastsNumbersThatUDPHasTaken(t *testing.T) {
	var tried []string
	_, tcp, err := bind(func(options socket.Options) ([]net.PacketConn, error) {
		if slices.Contains(tried, options.Address) {
			t.Errorf("%s is tried again", options.Address)
		}
		if tried = append(tried, options.Address); len(tried) < 5 {
			return nil, syscall.EADDRINUSE
		}
		return nil, nil
	}, socket.Options{Address: "127.0.0.1:0"}, true)
	testkit.Must(t, err)
	if got := tcp.Addr().String(); got != tried[4] {
		t.Errorf("TCP has %s after UDP has tried %s", got, tried)
	}
	testkit.Must(t, tcp.Close())
}

func behindProxies() *server {
	return &server{options: network.ServerOptions{
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}, Refused: func(string) {}, Log: slog.New(slog.DiscardHandler),
	}}
}

func tcpAddress(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip), Port: 1} }

func TestOnlyAProxyCanSayWhomItForwards(t *testing.T) {
	for _, test := range []struct{ peer, forwarded, want string }{
		{"192.0.2.1", "127.0.0.1", "192.0.2.1"},
		{"10.0.0.1", "", "10.0.0.1"},
		{"10.0.0.1", "127.0.0.1, 192.0.2.1", "192.0.2.1"},
		{"10.0.0.1", "127.0.0.1\n192.0.2.1:80", "192.0.2.1"},
		{"10.0.0.1", "127.0.0.1, unknown", "10.0.0.1"},
		{"::1", "192.0.2.9, 2001:db8::1, 10.0.0.2", "2001:db8::1"},
	} {
		header := http.Header{"X-Forwarded-For": strings.Split(test.forwarded, "\n")}
		if got := ipOf(behindProxies().clientOf(tcpAddress(test.peer), header)); got.String() != test.want {
			t.Errorf("%+v gives %s", test, got)
		}
	}
}

type connFrom struct {
	net.Conn
	peer string
}

func (c connFrom) RemoteAddr() net.Addr { return tcpAddress(c.peer) }

func TestNoTokenCrossesANetworkInTheClear(t *testing.T) {
	for _, test := range []struct {
		peer            string
		secure, refused bool
	}{{"192.0.2.1", false, true}, {"192.0.2.1", true, false}, {"10.0.0.1", false, false}, {"127.0.0.1", false, false}} {
		ctx := context.WithValue(t.Context(), tcpConnKey{}, &tcpConn{Conn: connFrom{peer: test.peer}, secure: test.secure})
		request, response := httptest.NewRequestWithContext(ctx, http.MethodGet, "/play", nil), httptest.NewRecorder()
		request.Header.Set("X-Forwarded-For", "127.0.0.1")
		if behindProxies().upgradeTCP(response, request); (response.Code == http.StatusForbidden) != test.refused {
			t.Errorf("%+v gives %d: %s", test, response.Code, response.Body)
		}
	}
}
