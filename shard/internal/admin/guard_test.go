package admin_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

var guarded = []string{
	"GET /metrics", "GET /debug/pprof/", "GET /debug/pprof/heap", "GET /debug/pprof/symbol",
	"GET /v1/status", "GET /v1/regions", "GET /v1/handoffs", "GET /v1/handoffs/summary", "GET /v1/entity?id=carol",
	"GET /v1/nodes", "GET /v1/overview", "GET /v1/scene",
	"GET /v1/audit", "GET /v1/handoffs/follow", "POST /v1/token", "POST /v1/drain", "GET /unknown",
}

// readable is how many of guarded answer a plain request.
const readable = 13

func expect(t *testing.T, w *testWorld, routes []string, want int, headers ...string) {
	t.Helper()
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		if status, body := w.request(t, method, path, headers...); status != want {
			t.Errorf("%s with %q: status %d, want %d: %.100s", route, headers, status, want, body)
		}
	}
}

func TestTokenGuardsAllButTheProbes(t *testing.T) {
	w := startWorld(t, "sesame")
	expect(t, w, guarded, http.StatusUnauthorized)
	for _, wrong := range []string{"Bearer", "Bearer sesam", "Bearer sesame2", "Basic sesame", "sesame"} {
		expect(t, w, guarded, http.StatusUnauthorized, "Authorization", wrong)
	}
	expect(t, w, guarded[:readable], http.StatusOK, "Authorization", "bearer sesame", "Host", "game.example:7780")
	expect(t, w, []string{"GET /healthz", "GET /readyz", "GET /", "GET /map/main.js", "GET /play/"}, http.StatusOK, "Host", "game.example")

	for token, want := range map[string]string{"": "needs its admin token", "guess": "refused the admin token"} {
		client := adminapi.NewClient(w.address, token)
		_, err := client.Status(t.Context())
		wantError(t, err, want)
		client.Close()
	}
}

func TestAnotherSiteCannotReadOrDriveTheServer(t *testing.T) {
	w := startWorld(t, "")
	for _, headers := range [][]string{
		{"Host", "rebound.example:7780"},
		{"Host", "localhost.example"},
		{"Host", "127.0.0.1.example"},
		{"Host", "rebound.example", "Origin", "http://rebound.example", "Sec-Fetch-Site", "same-origin"},
		{"Origin", "https://other.example"},
		{"Origin", "http://127.0.0.1:1"},
		{"Origin", "null"},
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
	} {
		expect(t, w, append([]string{"OPTIONS /v1/token"}, guarded...), http.StatusForbidden, headers...)
	}
	expect(t, w, guarded[:readable], http.StatusOK, "Authorization", "Bearer sesame")
	for _, headers := range [][]string{
		{"Host", "localhost:9000"}, {"Host", "[::1]:9000"}, {"Host", "LOCALHOST"}, {"Sec-Fetch-Site", "none"},
		{"Origin", "http://" + w.address, "Sec-Fetch-Site", "same-origin"},
	} {
		expect(t, w, []string{"GET /v1/status"}, http.StatusOK, headers...)
	}
}

func TestWithoutAdminTokenAnyoneLocalMayOnlyWatch(t *testing.T) {
	w := startWorld(t, "")
	for _, route := range append([]string{"POST /v1/regions/split", "POST /v1/regions/pin", "PUT /v1/token"}, guarded[:len(guarded)-1]...) {
		switch {
		case !strings.HasPrefix(route, "GET") || strings.Contains(route, "pprof"):
			for _, wrong := range []string{"", "Bearer", "Bearer guess"} {
				expect(t, w, []string{route}, http.StatusUnauthorized, "Authorization", wrong)
			}
		case !strings.HasSuffix(route, "follow"): // which never ends
			expect(t, w, []string{route}, http.StatusOK)
		}
	}
}

func TestAGuestNeedsNoAdminTokenToLearnWhereToConnect(t *testing.T) {
	w := startWorld(t, "sesame")
	expect(t, w, []string{"GET /v1/join"}, http.StatusUnauthorized)
	w.guests.Store(true)
	expect(t, w, []string{"GET /v1/join"}, http.StatusOK)
	expect(t, w, guarded, http.StatusUnauthorized)
}

func TestOnlyAPageOpensFromAnotherSitesLink(t *testing.T) {
	w := startWorld(t, "")
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	expect(t, w, []string{"GET /", "GET /play/"}, http.StatusOK, link...)
	expect(t, w, append([]string{"POST /"}, guarded...), http.StatusForbidden, link...)
	expect(t, w, []string{"GET /", "GET /play/"}, http.StatusForbidden, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe")
	expect(t, w, []string{"GET /", "GET /play/"}, http.StatusForbidden, append(link, "Host", "rebound.example")...)
}

func TestAPagesPathLeadsToNothingPrivate(t *testing.T) {
	w := startWorld(t, "sesame")
	for _, path := range []string{"/play/../v1/status", "/play/..%2fv1/status", "/map/%2e%2e/v1/status", "/map/..%2fsrc/main.ts", "/healthz/../metrics"} {
		if status, body := w.request(t, "GET", path); status == http.StatusOK {
			t.Errorf("%s gave %.100s", path, body)
		}
	}
}

func TestTheCommandLineIsNotServed(t *testing.T) {
	expect(t, startWorld(t, ""), []string{"GET /debug/pprof/cmdline"}, http.StatusNotFound, "Authorization", "Bearer sesame")
}

func TestOnlyTheTrustedLearnWhyTheServerIsNotReady(t *testing.T) {
	w := startWorld(t, "sesame")
	w.notReady.Store(new(errors.New("the store is down")))
	if status, body := w.request(t, "GET", "/readyz"); status != http.StatusServiceUnavailable || body != "not ready\n" {
		t.Errorf("a stranger got %d %q", status, body)
	}
	if status, body := w.request(t, "GET", "/readyz", "Authorization", "Bearer sesame"); status != http.StatusServiceUnavailable || !strings.Contains(body, "the store is down") {
		t.Errorf("an operator got %d %q", status, body)
	}
	expect(t, w, []string{"GET /healthz"}, http.StatusOK)
}

func TestTheReadTokenWatchesAndChangesNothing(t *testing.T) {
	w, header := startWorld(t, "sesame"), []string{"Authorization", "Bearer just looking"}
	expect(t, w, []string{"GET /metrics"}, http.StatusOK, header...)
	expect(t, w, guarded[4:readable], http.StatusOK, header...)
	expect(t, w, []string{
		"GET /debug/pprof/heap", "POST /v1/token", "POST /v1/drain", "POST /v1/backup", "POST /v1/regions/split", "POST /v1/commands/grant",
		"POST /v1/quarantine/discard", "POST /v1/kick", "POST /v1/ban", "POST /v1/unban", "POST /v1/character/set", "POST /v1/character/delete",
		"DELETE /v1/character", "PUT /v1/status",
	}, http.StatusForbidden, header...)

	client := adminapi.NewClient(w.address, "just looking")
	defer client.Close()
	_, err := client.Token(t.Context(), "carol")
	wantError(t, err, "can only watch")
}
