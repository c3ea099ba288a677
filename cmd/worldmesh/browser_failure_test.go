package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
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
	page.UntilText("#gate", "The player has logged in somewhere else") // the server's words, as for any session that it ends

	page.AllowErrors(browsertest.RequestFailed)
	page.Open(s.playURL() + "index.html#address=" + s.Address + "&hash=" + strings.Repeat("00", 32))
	page.UntilText("#gate", "Cannot reach the server at "+s.Address)
	page.Screenshot("play-unreachable")

	page.BeforeLoad("delete window.WebTransport")
	page.Open("about:blank")
	page.Open(s.playURL())
	page.UntilText("#gate", "This browser has no WebTransport")
}

func (sh *shell) loginToken(name string) string {
	sh.t.Helper()
	var minted adminapi.TokenResponse
	must(sh.t, json.Unmarshal([]byte(sh.succeeds("token", name, "--json")), &minted))
	return minted.Token
}

func pageNeedsNoAdminTokenForAGuest(t *testing.T, page playPage) {
	sh := newShell(t, "WORLDMESH_ADMIN_TOKEN=open-sesame-open-sesame-open-sesame")
	s := sh.serveGlade()
	page.Open(s.playURL())
	page.entered()

	// The server's own words say why a token holder's name is not for a guest.
	_, err := s.dial(client.Options{Token: sh.loginToken("grace")})
	must(t, err)
	_, err = s.dial(client.Options{Guest: "grace"})
	refusal, ok := errors.AsType[*client.CloseError](err)
	if !ok {
		t.Fatalf("a guest with a token holder's name got %v", err)
	}
	page.rename("grace")
	page.UntilText("#gate", refusal.Reason[1:]) // the page begins it with a capital
	page.answer("ada")
	page.UntilText("#name", "ada")

	page.AllowErrors("status of 401")
	page.Press("KeyB")
	page.UntilText("#region", "needs admin token")
}

func pageSaysHowToGetInWithoutGuests(t *testing.T, page playPage) {
	page.AllowErrors("status of 401")
	sh := newShell(t, "WORLDMESH_LOGIN_SECRET="+strings.Repeat("secret", 8), "WORLDMESH_STORE_DATA=data")
	s := sh.serveGlade()
	page.Open(s.playURL())
	page.UntilText("#gate", "This server admits no guests")
	page.UntilText("#gate", ".token in the server's data folder")
	page.Screenshot("play-token")
	page.answer("wrong")
	page.UntilText("#gate", "not this server's admin token")
	page.answer(generatedToken(t, filepath.Join(sh.dir, "data")))
	page.entered()

	// A player's link needs no admin token, and resumes nobody else's session.
	var status adminapi.Status
	must(t, json.Unmarshal([]byte(s.get(adminapi.PathStatus)), &status))
	page.Eval(`sessionStorage.removeItem("worldmesh.admin-token")`, nil)
	for name, server := range map[string]string{
		"grace": "", "ada": fmt.Sprintf("&address=%s&hash=%s", s.Address, strings.Join(status.BrowserSHA256, ",")),
	} {
		page.Open("about:blank")
		page.Open(s.playURL() + "#token=" + sh.loginToken(name) + server)
		if entered := page.entered(); entered != name {
			t.Errorf("the link for %s logged in %q", name, entered)
		}
	}
}

func pageReconnectsToARestartedServer(t *testing.T, page playPage) {
	page.AllowErrors(browsertest.RequestFailed, "status of 503")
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
