package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
)

// glade is a small world whose two regions meet at X = 0. Its one monster waits to be hit.
const glade = `
[world]
width = 6000
depth = 6000

[game]
obstacles = [{x = 2200, y = 900, radius = 200}]
spawn_points = [{monster = "wolf", count = 1, x = 1500, y = 1500, radius = 0}]
monsters = [{name = "wolf", health = 60, speed = 300, sight = 0, damage = 0, range = 180, cooldown = "1s", leash = 2000, respawn = "1h"}]
teleport = {cooldown = "0s"}
items = {lifetime = "0s"}
orders = {cooldown = "0s"}
`

const gladeSize = 6000

var gladeMonster = region.Vec3{X: 1500, Y: 1500}

// middle is where the page draws the avatar.
var middle = browsertest.Point{X: 640, Y: 400}

func beside(p browsertest.Point, x, y float64) browsertest.Point {
	return browsertest.Point{X: p.X + x, Y: p.Y + y}
}

func (sh *shell) serveGlade(args ...string) *server {
	sh.t.Helper()
	must(sh.t, os.WriteFile(filepath.Join(sh.dir, "glade.toml"), []byte(glade), 0o600))
	return sh.serve(append([]string{"--config", "glade.toml", "--regions", "2x1"}, args...)...)
}

func (s *server) playURL() string { return "http://" + s.Admin + adminapi.PathPlay }

// playPage is the play page in a browser. It knows only what a player can see and do.
type playPage struct {
	*browsertest.Page
	t *testing.T
}

func onPlayPage(test func(*testing.T, playPage)) func(*testing.T, *browsertest.Page) {
	return func(t *testing.T, page *browsertest.Page) { test(t, playPage{page, t}) }
}

func (p playPage) text(selector string) (text string) {
	p.t.Helper()
	p.Eval(fmt.Sprintf("document.querySelector(%q).textContent", selector), &text)
	return text
}

// entered waits until the player is in the world, and returns their name.
func (p playPage) entered() string {
	p.t.Helper()
	p.UntilText("#position", ",")
	return p.text("#name")
}

// rename logs out, and tries to play under another name.
func (p playPage) rename(name string) {
	p.t.Helper()
	p.Click("#leave")
	p.UntilText("#gate", "You have left the world")
	p.answer(name)
}

// answer fills in the field that the page shows while the player is not in the world.
func (p playPage) answer(text string) {
	p.t.Helper()
	p.Eval(`document.querySelector("#gate-input").value = ""`, nil)
	p.Type("#gate-input", text+"\r")
}

func (p playPage) position() (pos region.Vec3) {
	p.t.Helper()
	_, err := fmt.Sscanf(p.text("#position"), "%f, %f", &pos.X, &pos.Y)
	must(p.t, err)
	return pos
}

// onMap returns where the minimap shows a point of the glade.
func (p playPage) onMap(at region.Vec3) browsertest.Point {
	p.t.Helper()
	var box struct{ Left, Top, Width, Height float64 }
	p.Eval(`document.querySelector("#minimap").getBoundingClientRect().toJSON()`, &box)
	return browsertest.Point{X: box.Left + box.Width*(at.X/gladeSize+0.5), Y: box.Top + box.Height*(at.Y/gladeSize+0.5)}
}

// teleport goes to within a pixel or two of the minimap.
func (p playPage) teleport(to region.Vec3) {
	p.t.Helper()
	p.ClickAt(p.onMap(to))
	p.UntilFunc(fmt.Sprint("the avatar is at ", to), func() bool { return p.position().Dist(to) < 70 })
}

const (
	carriedItems  = "#bag :enabled"
	selectedUnits = ".unit[aria-pressed=true]"
)

func (p playPage) count(selector string) (n int) {
	p.t.Helper()
	p.Eval(fmt.Sprintf("document.querySelectorAll(%q).length", selector), &n)
	return n
}

func (p playPage) carries(items int) {
	p.t.Helper()
	p.UntilFunc(fmt.Sprint(items, " items are carried"), func() bool { return p.count(carriedItems) == items })
}

// pickUp keeps trying, since the page may not have drawn the item yet.
func (p playPage) pickUp() {
	p.t.Helper()
	p.UntilFunc("the item is picked up", func() bool {
		p.Press("KeyE")
		return p.count(carriedItems) == 1
	})
}

// unitsAre waits until the cards of the two guards and the archer say those things.
func (p playPage) unitsAre(guard, otherGuard, archer string) {
	p.t.Helper()
	p.Until(fmt.Sprintf(`[...document.querySelectorAll(".unit .doing")].map(e => e.textContent).join() === "%s,%s,%s"`, guard, otherGuard, archer))
}

// callUnits brings the units over after a teleport. A login does that sooner than they can walk.
func (p playPage) callUnits(to browsertest.Point) {
	p.t.Helper()
	p.rename(p.text("#name"))
	p.entered()
	p.unitsAre("following", "following", "following")
	p.RightClickAt(to)
	p.unitsAre("idle", "idle", "idle")
}

func (p playPage) hasSelected(units int) {
	p.t.Helper()
	p.UntilFunc(fmt.Sprint(units, " units are selected"), func() bool { return p.count(selectedUnits) == units })
}

// keepToasts makes the page remember its passing messages, which a slow test would miss.
func (p playPage) keepToasts() {
	p.t.Helper()
	p.Eval(`window.said = [], new MutationObserver(changes => said.push(...changes.flatMap(c => [...c.addedNodes].map(n => n.textContent))))
		.observe(document.querySelector("#messages"), {childList: true, subtree: true})`, nil)
}

func (p playPage) said(text string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("said.some(line => line.includes(%q))", text))
}

// keepDials makes the pages that are opened from now on remember where a handshake has failed.
func (p playPage) keepDials() {
	p.t.Helper()
	p.BeforeLoad(`window.failedDials = [];
		window.WebTransport &&= class extends WebTransport {
			constructor(url, options) { super(url, options); this.ready.catch(() => failedDials.push(new URL(url).host)) }
		}`)
}

func (p playPage) failedDials() (addresses []string) {
	p.t.Helper()
	p.Eval("failedDials", &addresses)
	return addresses
}
