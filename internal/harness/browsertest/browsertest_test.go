package browsertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// witness takes the place of a test that is meant to fail.
type witness struct {
	testing.TB
	errors chan string
}

func (w witness) Errorf(format string, args ...any) { w.errors <- fmt.Sprintf(format, args...) }

func TestBrowser(t *testing.T) {
	Run(t, Tests{"ErrorsOfThePageFailTheTest": errorsOfThePageFailTheTest})
}

func site(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/refused":
			http.Error(w, "no", http.StatusForbidden)
		case "/broken":
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Content-Security-Policy", "frame-src 'none'")
			_, _ = fmt.Fprint(w, "<!doctype html><body>")
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func errorsOfThePageFailTheTest(t *testing.T, page *Page) {
	w := witness{t, make(chan string, 8)}
	page.t = w
	page.Open(site(t).URL)
	page.AllowErrors("expected")
	for _, c := range []struct{ want, cause string }{
		{"logged", `console.log("chatter"), console.error("expected"), console.error("logged")`},
		{"thrown", `setTimeout(() => { throw new Error("thrown") })`},
		{"rejected", `setTimeout(() => Promise.reject(new Error("rejected")))`},
		{"status of 403", `fetch("/refused").then(r => r.text())`},
		{RequestFailed, `fetch("/broken").catch(() => {})`},
		{"frame-src", `document.body.innerHTML = "<iframe src=/></iframe>"`}, // last, since Firefox reports it twice
	} {
		page.Eval(c.cause, nil)
		page.UntilFunc(c.want+" is reported", func() bool { return len(w.errors) > 0 })
		if got := <-w.errors; !strings.Contains(got, c.want) {
			t.Errorf("the report is %q, want one of %q", got, c.want)
		}
	}
}
