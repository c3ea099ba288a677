package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/browsertest"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func pageSaysWhyItCannotPlay(t *testing.T, page playPage) {
	s := newShell(t).serveGlade()
	page.Open(s.playURL())
	page.entered()

	page.rename(strings.Repeat("x", 64))
	page.UntilText("#gate", "must be 1 to 63 bytes long")
	page.answer("<b>Ada</b>")
	page.UntilText("#name", "<b>Ada</b>")

	_, err := s.dial(client.Options{Guest: "<b>Ada</b>"})
	must(t, err)
	page.UntilText("#gate", "You are playing somewhere else")

	page.Open(s.playURL() + "index.html#address=" + s.Address + "&hash=" + strings.Repeat("00", 32))
	page.UntilText("#gate", "Cannot reach the server at "+s.Address)
	page.Screenshot("play-unreachable")

	page.BeforeLoad("delete window.WebTransport")
	page.Open("about:blank")
	page.Open(s.playURL())
	page.UntilText("#gate", "This browser has no WebTransport")
}

func pageBehindAnAdminToken(t *testing.T, page playPage) {
	const secret = "open-sesame-open-sesame"
	page.AllowErrors("401")
	sh := newShell(t, "WORLDMESH_ADMIN_TOKEN="+secret, "WORLDMESH_LOGIN_GUESTS=never")
	s := sh.serveGlade()

	page.Open(s.playURL())
	page.UntilText("#gate", "The admin token is needed")
	page.Screenshot("play-token")
	page.answer("wrong")
	page.UntilText("#gate", "not this server's admin token")
	page.answer(secret)
	page.entered()

	// A player's link needs nothing of the admin address but the page.
	var status adminapi.Status
	page.Eval(fmt.Sprintf(`sessionStorage.clear(), fetch(%q, {headers: {Authorization: "Bearer %s"}}).then(r => r.json())`, adminapi.PathStatus, secret), &status)
	var minted adminapi.TokenResponse
	must(t, json.Unmarshal([]byte(sh.succeeds("token", "grace", "--json")), &minted))
	page.Open("about:blank")
	page.Open(fmt.Sprintf("%s#address=%s&hash=%s&token=%s", s.playURL(), s.Address, strings.Join(status.BrowserSHA256, ","), minted.Token))
	if name := page.entered(); name != "grace" {
		t.Errorf("the link logged in %q", name)
	}
	page.Press("KeyB")
	page.UntilText("#region", "needs admin token")
}

func pageReconnectsToARestartedServer(t *testing.T, page playPage) {
	page.AllowErrors(browsertest.RequestFailed)
	sh := newShell(t)
	s := sh.serveGlade()
	page.keepDials()
	page.Open(s.playURL())
	name, spot := page.entered(), region.Vec3{X: -1000, Y: 1000}
	page.teleport(spot)

	s.interrupt()
	page.UntilText("#banner", "Reconnecting")
	s = sh.serveGlade("--listen", s.Address, "--admin", s.Admin)
	page.Until(`document.querySelector("#banner").hidden`)
	if again := page.entered(); again != name || page.position().Dist(spot) > 70 {
		t.Errorf("%s at %v came back as %s at %v", name, spot, again, page.position())
	}

	// A server that dies says nothing, so the page must notice the silence.
	s.kill()
	page.UntilText("#banner", "Reconnecting")
	s = sh.serveGlade("--listen", s.Address, "--admin", s.Admin)
	page.Until(`document.querySelector("#banner").hidden`)
	page.teleport(region.Vec3{X: 1000, Y: -1000})

	// Chromium holds each failed handshake against the page, so an impatient player must cause none.
	page.Click("#leave")
	page.UntilText("#gate", "You have left the world")
	s.interrupt()
	failed := len(page.failedDials())
	for range 3 {
		page.Click("#gate-button")
		page.UntilText("#gate", "is the server running?")
	}
	if more := page.failedDials()[failed:]; len(more) > 0 {
		t.Errorf("trying again has cost the handshakes %q", more)
	}
	sh.serveGlade("--listen", s.Address, "--admin", s.Admin)
	page.Click("#gate-button")
	page.entered()

	page.Resize(700, 500, 2)
	page.Until(`document.querySelector("#world").width === 1400 && document.querySelector("#world").height === 1000`)
	page.Screenshot("play-small")
}
