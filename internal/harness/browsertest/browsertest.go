// Package browsertest runs tests in real, headless browsers, Chromium and Firefox, through
// WebDriver BiDi.
//
// The programs are $WORLDMESH_CHROMIUM with $WORLDMESH_TEST_CHROMEDRIVER, and $WORLDMESH_FIREFOX, or
// else those on the PATH. Without one its tests are skipped, or fail if CI=true.
package browsertest

import (
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// Tests are tests by their names. They are a plain value.
type Tests map[string]func(t *testing.T, page *Page)

// Run runs every test in every browser, as the subtests BROWSER/NAME. The browsers run side by
// side, and each is started once.
//
// A test gets a blank page of 1280x800 that shares no storage with any other. An uncaught
// exception, an error on the console, a failed request or a breach of the page's security policy
// fails the test. The page has no WebSocket until AllowWebSocket.
func Run(t *testing.T, tests Tests) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(launchers)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := launch(t, name)
			for _, test := range slices.Sorted(maps.Keys(tests)) {
				t.Run(test, func(t *testing.T) { tests[test](t, b.newPage(t)) })
			}
		})
	}
}

type browser struct {
	*connection
	name string

	mu sync.Mutex
	// pages are the open ones, by the id of their tab.
	pages map[string]*Page
}

func launch(t *testing.T, name string) *browser {
	t.Helper()
	// Chromium puts a socket in there, for whose address the path of t.TempDir can be too long.
	home, err := os.MkdirTemp("", name) //nolint:usetesting // see above
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) }) // a dying process may still write to it
	port, capabilities := launchers[name](t, home)
	b := &browser{name: name, pages: map[string]*Page{}}
	if b.connection, err = dial(testkit.Bounded(t), "ws://127.0.0.1:"+port+"/session", b.onEvent); err != nil {
		t.Fatalf("cannot drive %s: %v", name, err)
	}
	t.Cleanup(b.close)
	if err := b.call("session.new", object{"capabilities": object{"alwaysMatch": capabilities}}, nil); err != nil {
		t.Fatalf("cannot start %s: %v", name, err)
	}
	return b
}

func (b *browser) newPage(t testing.TB) *Page {
	t.Helper()
	p := &Page{t: t, browser: b}
	var made struct{ UserContext, Context string }
	p.call("browser.createUserContext", object{}, &made)
	t.Cleanup(func() {
		b.mu.Lock()
		delete(b.pages, p.tab)
		b.mu.Unlock()
		p.call("browser.removeUserContext", object{"userContext": made.UserContext}, nil)
	})
	p.call("browsingContext.create", object{"type": "tab", "userContext": made.UserContext}, &made)
	p.tab = made.Context
	b.mu.Lock()
	b.pages[p.tab] = p
	b.mu.Unlock()
	p.watch()
	p.Resize(1280, 800, 1)
	// Drawing sixty frames a second without a graphics card would starve the other tests.
	p.BeforeLoad(`const next = requestAnimationFrame; requestAnimationFrame = draw => setTimeout(next, 150, draw)`)
	// A client that fell back would hide a fault of WebTransport.
	p.BeforeLoad(`window.hiddenWebSocket = WebSocket; if (!window.allowsWebSocket) delete window.WebSocket`)
	return p
}
