package main

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/region"
)

func pageOutlivesTheNodesOfACluster(t *testing.T, page playPage) {
	page.AllowErrors(browsertest.RequestFailed, "status of 503")
	redis := redistest.Start(t)
	// A timeout that a busy machine could reach would add recoveries of its own.
	join := func(name string) *server {
		return newShell(t, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=5s", noTransfers).serveGlade("--redis", redis.URL, "--node", name, "--peer", "127.0.0.1:0")
	}
	first, doomed, last := join("first"), join("doomed"), join("last")
	page.BeforeLoad(countWelcomes)
	page.keepDials()
	page.Open(first.playURL())
	name := page.entered()
	page.teleport(region.Vec3{X: 1000, Y: -1000})

	// Each welcome brings a resume token, so this waits for the one after the recovery.
	page.Eval("tokens = 0", nil)
	doomed.kill()
	page.Until("tokens > 0")
	page.UntilFunc("the avatar obeys again", page.obeys(region.Vec3{X: -1000, Y: -1000}))

	newShell(t).succeeds("drain", "--admin", first.Admin)
	must(t, first.Wait())
	page.UntilFunc("the avatar obeys on the last node", page.obeys(region.Vec3{X: -1000, Y: 1000}))
	if again := page.entered(); again != name {
		t.Errorf("%s came back as %s", name, again)
	}
	// Firefox refuses a certificate that looks like a forgery of another that it has seen.
	if failed := page.failedDials(); slices.Contains(failed, last.Address) {
		t.Errorf("the living node %s could not be dialled; these failed: %q", last.Address, failed)
	}
	last.interrupt()
}

func pageFollowsItsAvatarToAnotherNode(t *testing.T, page playPage) {
	redis := redistest.Start(t)
	join := func(name string) *server {
		return newShell(t, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=20s", "WORLDMESH_CLUSTER_TRANSFER_AFTER=100ms").
			serveGlade("--redis", redis.URL, "--node", name, "--peer", "127.0.0.1:0")
	}
	first, second := join("first"), join("second")
	page.BeforeLoad(countWelcomes)
	page.Open(first.playURL())
	page.entered()
	page.Eval("tokens = 0", nil)
	side, crossings := 1000.0, rate.Sometimes{Interval: 2 * time.Second}
	page.UntilFunc("the client is on the second node", func() bool {
		crossings.Do(func() { side = -side; page.ClickAt(page.onMap(region.Vec3{X: side, Y: -1000})) })
		return second.metric("worldmesh_transfers_total") > 0
	})
	page.UntilFunc("the avatar obeys", page.obeys(region.Vec3{X: side, Y: 1000}))
	var welcomes int
	if page.Eval("tokens", &welcomes); welcomes > 0 {
		t.Errorf("the page has had %d more welcomes", welcomes)
	}
}

// countWelcomes counts the resume tokens that the page stores.
const countWelcomes = `window.tokens = 0; const set = Storage.prototype.setItem;
	Storage.prototype.setItem = function (key, value) { tokens += key.includes("resume"); set.call(this, key, value) }`

// obeys keeps asking for a teleport, since an input can be lost with its connection. It leaves each
// time to land: a client gets no snapshot while its avatar is in transit.
func (p playPage) obeys(to region.Vec3) func() bool {
	clicks := rate.Sometimes{Interval: 2 * time.Second}
	return func() bool {
		clicks.Do(func() { p.ClickAt(p.onMap(to)) })
		return p.position().Dist(to) < 70
	}
}
