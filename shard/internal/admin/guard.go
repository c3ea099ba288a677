package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

// guard decides who may use the admin address.
type guard struct {
	// openToWatch lets this machine read without the token.
	openToWatch bool
	// Digests are compared, so that not even the token's length shows in the time taken.
	digest, readDigest [sha256.Size]byte
}

func newGuard(token, readToken string, openToWatch bool) guard {
	return guard{openToWatch, digestOf(token), digestOf(readToken)}
}

// digestOf trims a token, as HTTP does a header.
func digestOf(token string) [sha256.Size]byte { return sha256.Sum256([]byte(strings.TrimSpace(token))) }

// protect is what every request passes.
func (g guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set(adminapi.Header, adminapi.Version)
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		switch {
		case g.openToWatch && !namesLoopback(r.Host):
			fail(w, refuse(http.StatusForbidden, "without admin.token this server answers only to localhost or a loopback address; use one, or set admin.token"))
		case g.openToWatch && fromAnotherSite(r) && !opensPage(r):
			fail(w, refuse(http.StatusForbidden, "another site's page may not use the admin address; open it directly"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// only serves the requests that are allowed, and asks the others for the token.
func (g guard) only(allowed func(*http.Request) bool, next http.Handler) http.Handler {
	problem := `the admin token is missing or wrong; send the header "Authorization: Bearer TOKEN"`
	if g.openToWatch {
		problem += ", with the token from the admin-*.token file in the server's data folder"
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allowed(r) {
			next.ServeHTTP(w, r)
			return
		}
		if bears(r, g.readDigest) {
			fail(w, refuse(http.StatusForbidden, "this token is admin.read_token, which can only watch; use admin.token"))
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		fail(w, refuse(http.StatusUnauthorized, "%s", problem))
	})
}

// mayWatch goes by the method, so that no route that changes something can be left open by mistake.
func (g guard) mayWatch(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	return reads && (g.openToWatch || bears(r, g.readDigest)) || g.hasToken(r)
}

// hasToken is the only proof of who is asking: a proxy on this machine makes anyone look local.
func (g guard) hasToken(r *http.Request) bool { return bears(r, g.digest) }

func bears(r *http.Request, wanted [sha256.Size]byte) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := digestOf(token)
	return strings.TrimSpace(token) != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(digest[:], wanted[:]) == 1
}

// namesLoopback stops DNS rebinding: a site that points its name at 127.0.0.1 is, to a browser,
// the same origin as this server, but its requests still carry that name.
func namesLoopback(host string) bool {
	return config.IsLoopback(net.JoinHostPort((&url.URL{Host: host}).Hostname(), "0"))
}

// fromAnotherSite reports whether a browser made the request for a page that is not ours.
// http.CrossOriginProtection would let a GET pass, and a GET can start an audit.
func fromAnotherSite(r *http.Request) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	return site != "" && site != "same-origin" && site != "none" ||
		origin != "" && !strings.EqualFold(origin, "http://"+r.Host)
}

// opensPage reports whether someone has followed a link to one of our pages, as from a dashboard.
// The site with the link can neither read that window nor script it.
func opensPage(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" && (r.URL.Path == "/" || r.URL.Path == adminapi.PathPlay)
}
