package browsertest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// screenshotsVariable names the folder in which Screenshot saves.
const screenshotsVariable = "WORLDMESH_SCREENSHOTS"

// Page is a tab. Only its test's own goroutine may use it, since its methods can fail the test.
type Page struct {
	t       testing.TB
	browser *browser
	tab     string
	// allowed is guarded by the browser's lock.
	allowed []string
}

func (p *Page) call(method string, params object, result any) {
	p.t.Helper()
	if err := p.browser.call(method, params, result); err != nil {
		p.t.Fatalf("%v (%.200v)", err, params)
	}
}

// Open loads a page.
func (p *Page) Open(url string) {
	p.t.Helper()
	p.call("browsingContext.navigate", object{"context": p.tab, "url": url, "wait": "complete"}, nil)
}

// Reload loads the page again.
func (p *Page) Reload() {
	p.t.Helper()
	p.call("browsingContext.reload", object{"context": p.tab, "wait": "complete"}, nil)
}

// Resize sets the size of the page in CSS pixels, and how many of the screen's make one.
func (p *Page) Resize(width, height int64, density float64) {
	p.t.Helper()
	p.call("browsingContext.setViewport", object{"context": p.tab, "viewport": object{"width": width, "height": height}, "devicePixelRatio": density}, nil)
}

// BeforeLoad runs a script ahead of every page that is opened from now on.
func (p *Page) BeforeLoad(script string) {
	p.t.Helper()
	p.call("script.addPreloadScript", object{"functionDeclaration": "() => {" + script + "}", "contexts": []string{p.tab}}, nil)
}

// AllowWebSocket gives that class to the pages that are opened from now on.
func (p *Page) AllowWebSocket() {
	p.t.Helper()
	// Browsers need not run these scripts in order.
	p.BeforeLoad(`window.allowsWebSocket = true; window.WebSocket ??= hiddenWebSocket`)
}

// Eval evaluates a JavaScript expression, and awaits it if it is a promise. Unless result is nil,
// it decodes the value into it as JSON.
func (p *Page) Eval(expression string, result any) {
	p.t.Helper()
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	p.call("script.evaluate", object{
		"expression": "(async () => JSON.stringify(await (" + expression + ")))()", "awaitPromise": true, "target": object{"context": p.tab},
	}, &answer)
	if answer.ExceptionDetails != nil {
		p.t.Fatalf("evaluating %s: %s", expression, answer.ExceptionDetails.Text)
	}
	if result == nil {
		return
	}
	if err := json.Unmarshal([]byte(answer.Result.Value), result); err != nil {
		p.t.Fatalf("%s is %q: %v", expression, answer.Result.Value, err)
	}
}

// Until waits for a JavaScript expression to be truthy.
func (p *Page) Until(expression string) {
	p.t.Helper()
	p.UntilFunc(expression, func() (ok bool) {
		p.t.Helper()
		p.Eval("Boolean("+expression+")", &ok)
		return ok
	})
}

// UntilText waits for an element that the CSS selector finds to be shown, with text in it.
func (p *Page) UntilText(selector, text string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text))
}

// UntilFunc calls done until it returns true. If it never does, the failure quotes the page.
func (p *Page) UntilFunc(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(testkit.Patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			var text string
			p.Eval("document.body.innerText", &text)
			p.Screenshot("gave-up")
			p.t.Fatalf("gave up waiting until %s; the page says:\n%s", what, text)
		}
	}
}

// Screenshot saves the page as BROWSER-NAME.png, if $WORLDMESH_SCREENSHOTS names a folder for it.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	folder := os.Getenv(screenshotsVariable)
	if folder == "" {
		return
	}
	var image struct{ Data []byte }
	p.call("browsingContext.captureScreenshot", object{"context": p.tab}, &image)
	if err := os.WriteFile(filepath.Join(folder, p.browser.name+"-"+name+".png"), image.Data, 0o644); err != nil {
		p.t.Fatalf("%s must name a folder: %v", screenshotsVariable, err)
	}
}
