package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

// statusOf sends a request that would mint a token for alice, or pin region 0.
func statusOf(t *testing.T, method, target, token string) int {
	t.Helper()
	body := `{"name": "alice"}`
	if strings.HasSuffix(target, "/pin") {
		body = `{"region": 0}`
	}
	request, err := http.NewRequestWithContext(bounded(t), method, target, strings.NewReader(body))
	must(t, err)
	if request.Close = true; token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

// generatedToken returns the one admin token in a data folder.
func generatedToken(t *testing.T, data string) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(data, "admin-*.token"))
	if len(files) != 1 {
		t.Fatalf("the data folder has the tokens %q, want one", files)
	}
	text, err := os.ReadFile(files[0])
	must(t, err)
	return strings.TrimSpace(string(text))
}

func TestALocalProxyGivesNobodyALogin(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	s := sh.serve()
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: s.Admin}) },
		Transport: &http.Transport{DisableKeepAlives: true},
	})
	defer proxy.Close()
	for route, want := range map[string]int{
		"POST /v1/token": 401, "POST /v1/drain": 401, "POST /v1/regions/pin": 401, "GET /debug/pprof/goroutine": 401,
		"GET /": 200, "GET /play/": 200, "GET /v1/status": 200, "GET /v1/overview": 200, "GET /metrics": 200, "GET /readyz": 200,
	} {
		method, path, _ := strings.Cut(route, " ")
		if got := statusOf(t, method, proxy.URL+path, ""); got != want {
			t.Errorf("%s: status %d, want %d", route, got, want)
		}
	}
	token := generatedToken(t, filepath.Join(sh.dir, "data"))
	if got := statusOf(t, "POST", proxy.URL+"/v1/token", token); got != 200 || strings.Contains(s.log.String(), token) {
		t.Errorf("the generated token gave the status %d, or is in the log", got)
	}
	s.kill()
	if got := statusOf(t, "POST", "http://"+sh.serve().Admin+"/v1/token", token); got != 401 {
		t.Errorf("the token of an earlier run gave the status %d", got)
	}
}

func TestLocalCommandsFindTheAdminToken(t *testing.T) {
	t.Parallel()
	elsewhere, homeless := newShell(t), newShell(t, "HOME=", "XDG_CACHE_HOME=", "LocalAppData=")
	usual, service := newShell(t).serve(), homeless.serve("--bots", "1")
	_, port, _ := net.SplitHostPort(usual.Admin)
	elsewhere.succeeds("regions", "pin", "0", "--admin", usual.Admin)
	elsewhere.succeeds("regions", "unpin", "0", "--admin", "localhost:"+port)

	eventually(t, "the bot has got a login", func() bool { return strings.Contains(service.get(adminapi.PathStatus), `"connected":1`) })
	data := filepath.Join(homeless.dir, "data")
	elsewhere.fails("with its --data folder", "regions", "pin", "0", "--admin", service.Admin)
	elsewhere.succeeds("regions", "pin", "0", "--admin", service.Admin, "--data", data)
	homeless.succeeds("regions", "unpin", "0", "--admin", service.Admin)

	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set(adminapi.Header, adminapi.Version); r.Header.Get("Authorization") != "" {
			t.Error("another address was sent a token")
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer stranger.Close()
	elsewhere.fails("needs its admin token", "drain", "--admin", stranger.Listener.Addr().String(), "--data", data)

	service.interrupt()
	if left, _ := filepath.Glob(filepath.Join(data, "admin-*")); len(left) > 0 {
		t.Errorf("a server that has stopped has left %q", left)
	}
}
