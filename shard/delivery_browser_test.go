package shard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/region"
)

// subscribe plays press, and notes which notices come out of turn.
const subscribe = `(async () => {
	Object.assign(window, {heard: {page: 0, receipt: 0}, problems: [], mistakes: [], sent: 0});
	window.client = await worldmesh.connect({server: %s, guest: "ann", handlers: {
		notice: ({name, fields}) => fields.N === ++heard[name] || problems.push(name + " " + fields.N),
		undelivered: ({fields}, why) => problems.push(why + " " + fields.N),
		mistake: (message) => mistakes.push(message),
	}});
	window.count = () => client.replica.send("count", {N: ++sent});
	return true;
})()`

// serveClientLibrary returns the URL of an empty page that has the TypeScript client as worldmesh.
func serveClientLibrary(t *testing.T) string {
	t.Helper()
	library, err := exec.Command("../transport/web/node_modules/.bin/esbuild",
		"../transport/web/src/index.ts", "--bundle", "--global-name=worldmesh").Output()
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the client cannot be built without Node's packages: run make web")
	}
	must(t, err)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "<!doctype html><meta charset=utf-8><script>%s</script>", library)
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func TestBrowserGetsALargeShareAndABurstAndKeepsItsInputsThroughADrain(t *testing.T) {
	t.Parallel()
	site := serveClientLibrary(t)
	game := func(g *region.Game) error {
		g.Share("atlas", strings.Repeat("7", 5_200_000))
		return press(g)
	}
	browsertest.Run(t, browsertest.Tests{"press": func(t *testing.T, page *browsertest.Page) {
		f := &fleet{t, redistest.Start(t, "--appendonly", "yes")}
		stays, drains := startDefined(t, f.settings("a"), game), startDefined(t, f.settings("b"), game)
		status, err := json.Marshal(drains.Status())
		must(t, err)
		page.Open(site)
		page.Eval(fmt.Sprintf(subscribe, status), nil)
		page.Until(`client.replica.self && client.replica.shared("atlas").length === 5200000`)
		page.Eval(`client.replica.send("order", {Verb: "announce", N: 1024})`, nil)
		page.Until(`heard.page === 1024`)

		page.Eval(`(Array.from({length: 800}, count), window.timer = setInterval(count, 20))`, nil)
		page.Until(`heard.receipt > 0`)
		drains.Stop()
		page.Until(`client.stats.reconnects === 1 && !clearInterval(timer)`)
		page.Until(`problems.length > 0 || heard.receipt === sent && client.replica.self?.fields.Count === sent`)
		var got struct{ Problems, Mistakes []string }
		page.Eval(`(client.replica.self?.fields.Cuont, {problems, mistakes})`, &got)
		if len(got.Problems) > 0 || len(got.Mistakes) != 1 || !strings.Contains(got.Mistakes[0], `"Cuont"`) {
			t.Errorf("got %q", got)
		}
		page.Eval(`client.logout()`, nil)
		stays.wantNodes("a")
	}})
}
