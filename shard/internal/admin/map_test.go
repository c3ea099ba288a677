package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/region"
)

// watchedPeriod leaves the browser some of the machine.
const watchedPeriod = 25 * time.Millisecond

// pixelOf returns where a place in the test world is while all of that is in view.
func pixelOf(page *browsertest.Page, at region.Vec3) browsertest.Point {
	var box struct{ X, Y, Width, Height float64 }
	page.Eval(`document.getElementById("map").getBoundingClientRect().toJSON()`, &box)
	scale := (min(box.Width, box.Height) - 40) / 24_000
	return browsertest.Point{X: box.X + box.Width/2 + at.X*scale, Y: box.Y + box.Height/2 + at.Y*scale}
}

const shows = `document.getElementById("map").dataset.shows`

func TestBrowser(t *testing.T) {
	browsertest.Run(t, browsertest.Tests{
		"TheMapShowsTheWorld":                       theMapShowsTheWorld,
		"TheMapOfManyEntitiesCostsNothingUnwatched": theMapOfManyEntitiesCostsNothingUnwatched,
		"TheMapShowsAllOfAComponentAsText":          theMapShowsAllOfAComponentAsText,
		"AnotherSitesPageGetsNothing":               anotherSitesPageGetsNothing,
	})
}

func theMapShowsTheWorld(t *testing.T, page *browsertest.Page) {
	const hostile = `<img src=x onerror=window.hit=1>`
	w, lair := startWorldAt(t, "sésame", watchedPeriod), region.Vec3{X: -400, Y: 9000}
	w.join(t, hostile, lair)
	page.AllowErrors("status of 401")
	page.Open("http://" + w.address)
	page.UntilText("#login", "needs its admin token")
	page.Type("#token", "guess\r")
	page.UntilText("#login", "refused that token")
	page.Eval(`document.getElementById("token").value = "sésame"`, nil)
	page.Click("#login button")
	page.UntilText("#nodes", "node-a")
	page.UntilText("#phases", "move")
	page.Until(shows + " >= 5")

	page.ClickAt(pixelOf(page, lair))
	page.UntilText("#details-title", hostile)
	page.UntilText("#tip", hostile)
	for _, part := range []string{"#2 on node-a", "ghosts#3", "9223372036854775809", `"\u001b[2Jgotcha\n"`} {
		page.UntilText("#details-body", part)
	}

	page.Until(`document.querySelector('#handoffs [data-reason="teleported"]')`)
	page.Type("#search", pacer+"\r")
	page.Until(fmt.Sprintf(`document.querySelector('#handoffs [data-entity="%s"][data-from="0"][data-to="1"]')`, region.PlayerID(pacer)))
	page.Until(`!document.querySelector('#handoffs [data-reason="teleported"]') && document.querySelector("#details [data-from]")`)

	w.run(t, 0, "regions", "split", "2", "--axis", "y", "--admin-token", "sésame")
	page.UntilText("#changes", "split 4 from 2")
	page.Click("#close")
	page.Type("#search", hostile+"\r")
	page.UntilText("#handoffs", hostile)
	page.Reload()
	page.UntilText("#details-title", hostile)
	page.Until(`!window.hit && document.images.length === 1`)

	// The next era has no such player, and none of the handoffs so far.
	page.AllowErrors("status of 503", "status of 404")
	page.Click("#close")
	w.generation.Swap(nil).Close()
	page.UntilText("#trouble", "recovering")
	next := startWorldAt(t, "", watchedPeriod)
	next.players[pacer].Session.Leave()
	next.players[warper].Session.Leave()
	next.run(t, 0, "regions", "split", "1", "--axis", "y", "--at=-2")
	w.generation.Store(next.generation.Load())
	page.Until(`document.getElementById("trouble").hidden && ` + shows + ` === "3"`)
	page.UntilText("#changes", "split 4 from 1")
	page.MoveTo(browsertest.Point{})
	page.UntilText("#handoffs", idler)
	page.Until(`!document.getElementById("handoffs").textContent.includes("<img")`)
}

func theMapShowsAllOfAComponentAsText(t *testing.T, page *browsertest.Page) {
	w := startWorldAt(t, "", watchedPeriod)
	page.Open("http://" + w.address + "/#search=" + idler)
	for _, part := range []string{
		"Stunrun outnobody", "Slots500 itemsownersaved", `{"__proto__": stopped, "a/b~\u202e": run out}`, "{-1: false, 9: true, 10: true}",
		"Saddleabsent", "3 bytes: 01 02 ff", "4,000 bytes of text",
	} {
		page.Until(fmt.Sprintf(`document.getElementById("details-body").textContent.includes(%q)`, part))
	}
	unfold := func(pointer string) {
		page.Eval(fmt.Sprintf(`document.querySelector('[data-unfold=%q]').scrollIntoView({block: "center"})`, pointer), nil)
		page.Click(fmt.Sprintf(`[data-unfold=%q]`, pointer))
	}
	unfold("/pack/Slots")
	page.UntilText("#details-body", `{Name: "<img src=x onerror=window.hit=1>\u202e\u009b2J", Cooldown: run out}`)
	page.UntilText("#details-body", "2–499")
	page.Screenshot("map-component")
	unfold("/pack/Journal")
	page.UntilText("#details-body", `Dear diary. Bye."`)
	page.Screenshot("map-long-text")

	// A refresh, which the running timer shows, leaves it all unfolded.
	page.Eval(`window.before = document.getElementById("details-body").textContent`, nil)
	page.Until(`document.getElementById("details-body").textContent !== before`)
	page.Until(`document.querySelectorAll("[aria-expanded=true]").length === 2`)
	page.Until(`!window.hit && document.images.length === 1 && !/[\u009b\u202e]/.test(document.body.textContent)`)
}

func theMapOfManyEntitiesCostsNothingUnwatched(t *testing.T, page *browsertest.Page) {
	w := startWorldAt(t, "", watchedPeriod)
	w.graze(t)
	// Anything that the map asks of a region is a command, and it asks something every second.
	awaitQuiet := func() {
		t.Helper()
		until(t, "quiet", func() bool {
			commands, answers := w.commands.Load(), w.served[http.StatusOK].Load()
			time.Sleep(1200 * time.Millisecond)
			return w.commands.Load() == commands && w.served[http.StatusOK].Load() == answers
		})
	}
	setHidden := func(hidden bool) {
		page.Eval(fmt.Sprintf(`Object.defineProperty(document, "hidden", {value: %v, configurable: true}),
			document.dispatchEvent(new Event("visibilitychange"))`, hidden), nil)
	}
	page.Open("http://" + w.address)
	page.Until(shows + ` === "density"`)
	page.Screenshot("map-density")
	setHidden(true)
	awaitQuiet()

	before := w.commands.Load()
	setHidden(false)
	at := pixelOf(page, region.Vec3{})
	page.Drag(pixelOf(page, region.Vec3{X: 8000, Y: 8000}), at)
	for range 6 {
		page.Click(`[aria-label="Zoom in"]`)
	}
	page.Until(shows + " > 100")
	page.ClickAt(at)
	page.UntilText("#details-subtitle", fmt.Sprintf("pet %016x", 40*100+40+1))
	page.Screenshot("map-herd")
	if w.commands.Load() == before {
		t.Error("watching is not seen in the count of commands, so that proves nothing")
	}
	page.Open("about:blank")
	awaitQuiet()
}

// otherSite's tryAll tries each way that a page has to read or drive TARGET, and reports what worked.
const otherSite = `<!doctype html><link rel="icon" href="data:,"><iframe name="sink"></iframe>
<form method="post" enctype="text/plain" target="sink" action="TARGET/v1/regions/split"><input name='{"region":0}' value=""></form>
<script>
const loads = (tag, src) => new Promise((resolve, reject) =>
	document.body.append(Object.assign(document.createElement(tag), {onload: e => resolve(e.target), onerror: reject, src})));
const post = {method: "POST", body: '{"region":0}'};
const ways = {
	read: () => fetch("TARGET/v1/status"),
	preflighted: () => fetch("TARGET/v1/regions/pin", {...post, headers: {Authorization: "Bearer sesame"}}),
	blind: () => fetch("TARGET/v1/regions/pin", {...post, mode: "no-cors"}),
	drain: () => fetch("TARGET/v1/drain", {method: "POST", mode: "no-cors"}),
	script: () => loads("script", "TARGET/v1/regions"),
	image: () => loads("img", "TARGET/map/icon.svg"),
	frame: async () => (await loads("iframe", "TARGET/")).contentWindow.document,
	form: () => new Promise((_, reject) => { document.querySelector("iframe").onload = reject; document.forms[0].submit() }),
};
window.tryAll = () => Promise.all(Object.entries(ways).map(([name, way]) => way().then(() => name, () => []))).then(all => all.flat());
</script><a href="TARGET/">the map</a>`

func anotherSitesPageGetsNothing(t *testing.T, page *browsertest.Page) {
	page.AllowErrors("") // each refusal is one
	for _, token := range []string{"", "sesame"} {
		w := startWorldAt(t, token, watchedPeriod)
		other := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprint(out, strings.ReplaceAll(otherSite, "TARGET", "http://"+w.address))
		}))
		t.Cleanup(other.Close)
		// Another port is another origin on the same site, and another name is another site.
		for _, url := range []string{other.URL, strings.Replace(other.URL, "127.0.0.1", "localhost", 1)} {
			page.Open(url)
			var worked []string
			if page.Eval("tryAll()", &worked); len(worked) > 0 {
				t.Errorf("from %s these worked: %v", url, worked)
			}
		}
		// With a token the image and the frame are served, and the browser refuses them. Had it run
		// the frame, that would have loaded more.
		served, refused := w.served[http.StatusOK].Load(), w.served[http.StatusForbidden].Load()+w.served[http.StatusUnauthorized].Load()
		if want := map[string]int64{"": 0, "sesame": 4}[token]; served != want || served+refused != 16 {
			t.Errorf("with the token %q, %d requests were served and %d refused", token, served, refused)
		}
		page.Click("a")
		page.UntilFunc("the link has opened the map", func() bool { return w.served[http.StatusOK].Load() > served+2 })
	}
}
