package browsertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// RequestFailed is in the error of a request that got no answer. One that was refused has
// "status of" and the number.
const RequestFailed = "a request failed"

// cancelled is what each browser calls a request that the page gave up, as it does when it is left.
var cancelled = []string{"net::ERR_ABORTED", "NS_BINDING_ABORTED"}

// AllowErrors lets the page report errors that hold one of the texts, from now on.
func (p *Page) AllowErrors(texts ...string) {
	p.browser.mu.Lock()
	defer p.browser.mu.Unlock()
	p.allowed = append(p.allowed, texts...)
}

func (p *Page) watch() {
	p.t.Helper()
	events := []string{"log.entryAdded", "network.responseCompleted", "network.fetchError"}
	p.call("session.subscribe", object{"events": events, "contexts": []string{p.tab}}, nil)
	p.BeforeLoad(`addEventListener("securitypolicyviolation", e => console.error("blocked by " + e.effectiveDirective + ": " + e.blockedURI))`)
}

// onEvent fails the test of a page that reports an error.
func (b *browser) onEvent(_ string, params json.RawMessage) {
	var event struct {
		Context, Level, Text, ErrorText string
		Source                          struct{ Context string }
		Request                         struct{ URL string }
		Response                        struct{ Status int }
	}
	var text string
	switch err := json.Unmarshal(params, &event); {
	case err != nil:
		panic(fmt.Sprintf("%s sent the event %s: %v", b.name, params, err))
	case event.Level == "error" && strings.Contains(event.Text, "connection to") && strings.Contains(event.Text, "ws://"):
		text = RequestFailed + ": " + event.Text // a WebSocket fails only on the console
	case event.Level == "error":
		text = event.Text
	case event.Response.Status >= http.StatusBadRequest:
		text = fmt.Sprintf("%s has a status of %d", event.Request.URL, event.Response.Status)
	case event.ErrorText != "" && !slices.Contains(cancelled, event.ErrorText):
		text = fmt.Sprintf("%s: %s: %s", RequestFailed, event.Request.URL, event.ErrorText)
	default:
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.pages[cmp.Or(event.Context, event.Source.Context)]
	// Once the test is over its servers stop, of which a page may well complain.
	if p != nil && p.t.Context().Err() == nil && !slices.ContainsFunc(p.allowed, func(allowed string) bool { return strings.Contains(text, allowed) }) {
		p.t.Errorf("the page reported an error: %s", text)
	}
}
