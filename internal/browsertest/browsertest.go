// Package browsertest gives a test a real, headless Chromium of its own.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	binaryVariable = "WORLDMESH_CHROMIUM"
	// patience only bounds a hang, so it is generous to a loaded machine.
	patience = 90 * time.Second
	// loopbackOnly keeps the browser, and any page, from reaching another machine.
	loopbackOnly = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
)

// Page is the one tab of a browser. Only the test's own goroutine may use it, since its methods
// can fail the test.
type Page struct {
	t   testing.TB
	ctx context.Context

	// allowed is read by the goroutine that watches the console.
	mu      sync.Mutex
	allowed []string

	shift bool
}

// Start runs a browser with a blank page of 1280x800 until the test ends. An uncaught exception
// or an error on the console, such as a failed request, fails the test.
//
// The binary is $WORLDMESH_CHROMIUM, or Chromium on the PATH. Without one the test is skipped, or
// fails if CI=true.
func Start(t testing.TB) *Page {
	t.Helper()
	// chromedp turns the sandbox off for root alone, who cannot have it.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findBinary(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", loopbackOnly), chromedp.WSURLReadTimeout(patience))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	p := &Page{t: t, ctx: ctx}
	var watcher sync.WaitGroup
	t.Cleanup(func() {
		closing, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = chromedp.Cancel(closing) // a browser that will not close is killed next
		closeTab()
		stopBrowser()
		watcher.Wait()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("cannot start Chromium: %v", err)
	}
	console := chromedp.Console(ctx)
	watcher.Go(func() {
		for message, err := range console {
			// Once the test is over its servers stop, of which a page may well complain.
			if err != nil || t.Context().Err() != nil {
				return
			}
			if (message.IsException() || message.Type == chromedp.ConsoleError) && !p.allows(message.Text) {
				t.Errorf("the page reported an error: %s (%s)", message.Text, message.URL)
			}
		}
	})
	p.Resize(1280, 800, 1)
	return p
}

// AllowErrors lets the page report errors that hold one of the texts, from now on.
func (p *Page) AllowErrors(texts ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowed = append(p.allowed, texts...)
}

func (p *Page) allows(message string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.allowed, func(text string) bool { return strings.Contains(message, text) })
}

func findBinary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv(binaryVariable); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const remedy = "run `make test`, install Chromium, or set " + binaryVariable
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s needs Chromium, and CI=true allows no skip: %s", t.Name(), remedy)
	}
	t.Skipf("skipped %s, which needs Chromium: %s", t.Name(), remedy)
	return ""
}
