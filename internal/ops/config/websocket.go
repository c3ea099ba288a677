package config

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
)

func (c Config) checkWebSocket() *problem {
	s := c.Server
	for i, text := range s.TrustedProxies {
		if _, ok := parseNetwork(text); !ok {
			return refuse(fmt.Sprintf("server.trusted_proxies[%d]", i), "%s is no IP address or network; write one such as %q or %q",
				quoteForMessage(text), "10.0.0.5", "10.0.0.0/24").with("server.trusted_proxies")
		}
	}
	host, port, _ := net.SplitHostPort(s.Listen)
	adminHost, adminPort, _ := net.SplitHostPort(c.Admin.Listen)
	switch {
	case s.WebSocketURL != "" && !s.WebSocket:
		return refuse("server.websocket_url", "is set while server.websocket is false; remove one of them").with("server.websocket")
	case s.WebSocketURL != "" && !isSafeWebSocketURL(s.WebSocketURL):
		return refuse("server.websocket_url", "is no wss:// URL without a user or a fragment; write one such as %q", "wss://play.example.com/play")
	case s.WebSocket && port != "0" && port == adminPort && (host == adminHost || isWildcard(host) || isWildcard(adminHost)):
		return refuse("admin.listen", "has the port of server.listen, which players use for WebSocket; choose another, or set server.websocket to false").
			with("server.listen", "server.websocket")
	}
	return nil
}

// isSafeWebSocketURL refuses one that would have players send their tokens over a network in the clear.
func isSafeWebSocketURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && u.User == nil && u.Fragment == "" &&
		(u.Scheme == "wss" || u.Scheme == "ws" && IsLoopback(net.JoinHostPort(u.Hostname(), "0")))
}

// Proxies returns TrustedProxies, which must be valid.
func (s Server) Proxies() (networks []netip.Prefix) {
	for _, text := range s.TrustedProxies {
		network, _ := parseNetwork(text)
		networks = append(networks, network)
	}
	return networks
}

func parseNetwork(text string) (_ netip.Prefix, ok bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()), true
	}
	network, err := netip.ParsePrefix(text)
	return network, err == nil
}
