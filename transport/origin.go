package transport

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// refusesPage answers a request from a page that may not connect, and reports whether it has.
func (s *server) refusesPage(w http.ResponseWriter, r *http.Request, client net.Addr) bool {
	origin := r.Header.Get("Origin")
	if s.allowsOrigin(origin, r.Host) {
		return false
	}
	s.options.Refused("origin")
	s.roster.failures.note(s, "refused a page", client, protocol.Refuse(protocol.CodeDenied, "its origin %.100q is not in server.origins", origin))
	http.Error(w, "the page's origin is not in server.origins", http.StatusForbidden)
	return true
}

// allowsOrigin reports whether a page may connect. dialled is the HOST:PORT that it asked for.
func (s *server) allowsOrigin(origin, dialled string) bool {
	// Only a browser sends an origin, and any other client could send whichever it liked.
	if origin == "" || slices.Contains(s.options.Origins, "*") {
		return true
	}
	page, ok := parseOrigin(origin)
	if !ok {
		return false
	}
	if isLoopbackHost(page.host) || s.isAdmin(page, dialled) {
		return true
	}
	return slices.ContainsFunc(s.options.Origins, func(text string) bool {
		allowed, _ := parseOrigin(text)
		return allowed == page
	})
}

func isLoopbackHost(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// isAdmin reports whether a page came from the server's own admin address.
func (s *server) isAdmin(page webOrigin, dialled string) bool {
	host, port, _ := net.SplitHostPort(strings.ToLower(s.options.AdminAddress))
	if page.scheme != "http" || page.port != port {
		return false
	}
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		return page.host == host
	}
	// A wildcard is wherever the server is. But anyone can point a name of theirs at it.
	public, _, _ := net.SplitHostPort(strings.ToLower(s.address))
	reached, _, _ := net.SplitHostPort(dialled)
	return page.host == public || page.host == reached && net.ParseIP(reached) != nil
}

type webOrigin struct{ scheme, host, port string }

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func parseOrigin(text string) (_ webOrigin, ok bool) {
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
		return webOrigin{}, false
	}
	return webOrigin{u.Scheme, u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])}, true
}
