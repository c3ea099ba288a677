package main

import (
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
)

// firewall passes TCP to a server, and drops UDP without an answer.
type firewall struct {
	address         string
	dropped, passed atomic.Int32
	newest          atomic.Pointer[net.Conn]
}

func startFirewall(t *testing.T, server string) *firewall {
	t.Helper()
	tcp, udp := testkit.ListenBoth(t)
	f := &firewall{address: tcp.Addr().String()}
	go func() {
		for packet := make([]byte, 1500); ; f.dropped.Add(1) {
			if _, _, err := udp.ReadFrom(packet); err != nil {
				return
			}
		}
	}()
	go func() {
		for {
			outside, err := tcp.Accept()
			if err != nil {
				return
			}
			inside, err := net.Dial("tcp", server)
			if err != nil {
				_ = outside.Close()
				continue
			}
			f.newest.Store(&outside)
			f.passed.Add(1)
			pass := func(to, from net.Conn) { _, _ = io.Copy(to, from); _ = to.Close() }
			go pass(inside, outside)
			go pass(outside, inside)
		}
	}()
	return f
}

func pagePlaysWithoutUDP(t *testing.T, page playPage) {
	page.AllowWebSocket()
	page.AllowErrors(browsertest.RequestFailed)
	s := newShell(t).serveGlade()
	var status adminapi.Status
	must(t, json.Unmarshal([]byte(s.get(adminapi.PathStatus)), &status))
	f := startFirewall(t, s.Address)
	page.Open(s.playURL() + "#address=" + f.address + "&hash=" + strings.Join(status.BrowserSHA256, ","))
	name := page.entered()
	page.UntilFunc("the page has tried UDP", func() bool { return f.dropped.Load() > 0 })
	page.teleport(region.Vec3{X: -300})
	page.KeyDown("KeyD")
	page.UntilFunc("the avatar has crossed the border", func() bool { return page.position().X > 100 })
	page.KeyUp("KeyD")

	before := f.passed.Load()
	must(t, (*f.newest.Load()).Close())
	page.UntilFunc("the page has dialled again", func() bool { return f.passed.Load() > before })
	page.Until(`document.querySelector("#banner").hidden`)
	if again := page.entered(); again != name {
		t.Errorf("%s came back as %s", name, again)
	}
	page.teleport(region.Vec3{X: -1000, Y: -1000})

	page.BeforeLoad("delete window.WebTransport")
	page.Open("about:blank")
	page.Open(s.playURL())
	page.rename(page.entered() + " II")
	page.UntilText("#name", " II")
}
