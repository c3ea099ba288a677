package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// screenshotsVariable names the folder in which Screenshot saves.
const screenshotsVariable = "WORLDMESH_SCREENSHOTS"

func run[T any](p *Page, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatalf("%s: %v", what, err)
	}
	return result
}

func call[P, R any](p *Page, what string, command cdp.Command[P, R], params P) {
	p.t.Helper()
	run(p, what, func(ctx context.Context, _ *chromedp.Target) (R, error) { return chromedp.Call(ctx, command, params) })
}

// Open loads a page.
func (p *Page) Open(url string) {
	p.t.Helper()
	run(p, "opening "+url, chromedp.Navigate(url))
}

// Reload loads the page again.
func (p *Page) Reload() {
	p.t.Helper()
	run(p, "reloading", chromedp.Reload())
}

// Resize sets the size of the page in CSS pixels, and how many of the screen's make one.
func (p *Page) Resize(width, height int64, density float64) {
	p.t.Helper()
	run(p, "resizing", chromedp.EmulateViewport(width, height, chromedp.EmulateScale(density)))
}

// BeforeLoad runs a script ahead of every page that is opened from now on.
func (p *Page) BeforeLoad(script string) {
	p.t.Helper()
	call(p, "adding a script", page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
}

// Eval evaluates JavaScript, and awaits it if it is a promise. Unless result is nil, it decodes
// the value into it as JSON.
func (p *Page) Eval(expression string, result any) {
	p.t.Helper()
	value := run(p, "evaluating "+expression, chromedp.Evaluate[[]byte](expression, chromedp.EvalAwaitPromise))
	if result == nil {
		return
	}
	if err := json.Unmarshal(value, result); err != nil {
		p.t.Fatalf("%s is %s: %v", expression, value, err)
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
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			var text string
			p.Eval("document.body.innerText", &text)
			p.Screenshot("gave-up")
			p.t.Fatalf("gave up waiting until %s; the page says:\n%s", what, text)
		}
	}
}

// Screenshot saves the page as NAME.png, if $WORLDMESH_SCREENSHOTS names a folder for it.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	folder := os.Getenv(screenshotsVariable)
	if folder == "" {
		return
	}
	image := run(p, "taking a screenshot", chromedp.CaptureScreenshot())
	if err := os.WriteFile(filepath.Join(folder, name+".png"), image, 0o644); err != nil {
		p.t.Fatalf("%s must name a folder: %v", screenshotsVariable, err)
	}
}
