package main

import (
	"fmt"
	"math"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestBrowser(t *testing.T) {
	t.Parallel()
	browsertest.Run(t, browsertest.Tests{
		"CrossesABorderKillsAndResumes":       onPlayPage(pageCrossesABorderKillsAndResumes),
		"GivesEveryOrder":                     onPlayPage(pageGivesEveryOrder),
		"PlayerFightsDiesAndRespawns":         onPlayPage(pagePlayerFightsDiesAndRespawns),
		"ShowsWholeNamesAndALargeBag":         onPlayPage(pageShowsWholeNamesAndALargeBag),
		"WaitsInTheQueueAndSaysWhyItIsBanned": onPlayPage(pageWaitsInTheQueueAndSaysWhyItIsBanned),
		"SaysWhyItCannotPlay":                 onPlayPage(pageSaysWhyItCannotPlay),
		"NeedsNoAdminTokenForAGuest":          onPlayPage(pageNeedsNoAdminTokenForAGuest),
		"SaysHowToGetInWithoutGuests":         onPlayPage(pageSaysHowToGetInWithoutGuests),
		"ReconnectsToARestartedServer":        onPlayPage(pageReconnectsToARestartedServer),
		"PlaysWithoutUDP":                     onPlayPage(pagePlaysWithoutUDP),
		"FollowsItsAvatarToAnotherNode":       onPlayPage(pageFollowsItsAvatarToAnotherNode),
		"OutlivesTheNodesOfACluster":          onPlayPage(pageOutlivesTheNodesOfACluster),
		"NewGameIsPlayedAndFollowsEdits":      newGameIsPlayedAndFollowsEdits,
	})
}

// onlooker logs in a Go client that stands at a spot.
func onlooker(t *testing.T, s *server, options client.Options, at region.Vec3) *client.Client {
	t.Helper()
	c, err := s.dial(options)
	must(t, err)
	must(t, c.Send(game.InputTeleport, game.Teleport{To: at}))
	until(t, c, "the onlooker has arrived", func(r *client.Replica) bool { return r.Self() != nil && r.Body().Pos == at })
	return c
}

// inView returns an entity of that kind and name, or nil. Only players have names.
func inView(r *client.Replica, kind, name string) *client.Entity {
	for e := range r.Others() {
		if e.Kind == kind && e.Text("Name") == name {
			return e
		}
	}
	return nil
}

func pageCrossesABorderKillsAndResumes(t *testing.T, page playPage) {
	s := newShell(t).serveGlade()
	page.Open(s.playURL())
	name := page.entered()
	page.keepToasts()
	page.Press("KeyB")
	page.teleport(region.Vec3{X: -600})
	page.UntilText("#region", "0 on")

	var avatar client.ID
	left := 0 // the client's lock guards it
	watcher := onlooker(t, s, client.Options{Guest: "<img src=x>", Handlers: client.Handlers{
		Leave: func(e *client.Entity, _ client.Reason) {
			if e.ID == avatar {
				left++
			}
		},
		ViewError: func(err error) { t.Error(err) },
	}}, region.Vec3{X: 500, Y: -400})
	seen := func(what string, is func(*client.Entity) bool) {
		t.Helper()
		until(t, watcher, "the browser's avatar is "+what, func(r *client.Replica) bool {
			e := inView(r, game.KindPlayer, name)
			if e != nil {
				avatar = e.ID
			}
			return e != nil && is(e)
		})
	}
	seen("west of the border", func(e *client.Entity) bool { return e.Pos().X < 0 })
	page.KeyDown("KeyD")
	seen("east of the border", func(e *client.Entity) bool { return e.Pos().X > 400 })
	page.KeyUp("KeyD")
	// Inputs keep their order, so once the avatar has turned no step is still on its way.
	page.MoveTo(beside(middle, 0, -200))
	seen("facing the pointer", func(e *client.Entity) bool { return math.Abs(e.Yaw()+math.Pi/2) < 0.1 })
	page.UntilText("#region", "1 on")
	page.Screenshot("play-border")
	watcher.Do(func(*client.Replica) {
		if left != 0 {
			t.Errorf("the avatar left the view %d times as it crossed", left)
		}
	})

	page.teleport(gladeMonster.Add(region.Vec3{X: -200}))
	page.MoveTo(beside(middle, 200, 0))
	page.KeyDown("Space")
	page.said("You killed the wolf")
	page.KeyUp("Space")
	until(t, watcher, "an item lies in the monster's place", func(r *client.Replica) bool {
		return inView(r, game.KindMonster, "") == nil && inView(r, game.KindItem, "") != nil
	})
	page.pickUp()
	page.Press("KeyG")
	page.carries(0)
	page.pickUp()

	// A guest's login would get the same avatar too, so this notes which kind of hello is sent.
	page.BeforeLoad(`window.hellos = []; const write = WritableStreamDefaultWriter.prototype.write;
		WritableStreamDefaultWriter.prototype.write = function (data) {
			hellos.push(...new TextDecoder().decode(data).match(/(?<="version":\d+,")\w+/) ?? []);
			return write.call(this, data);
		}`)
	before, was := page.position(), avatar
	page.Reload()
	if again := page.entered(); again != name || page.position().Dist(before) > 1 {
		t.Errorf("%s at %v came back as %s at %v", name, before, again, page.position())
	}
	page.Until(`hellos.join() === "resume"`)
	page.carries(1)
	page.KeyDown("ArrowUp")
	seen("walking again", func(e *client.Entity) bool { return e.Pos().Y < before.Y-100 })
	page.KeyUp("ArrowUp")
	if avatar != was {
		t.Errorf("the avatar %s came back as %s", was, avatar)
	}
	page.Until(`parseFloat(document.querySelector("#down").textContent) > 0 && parseFloat(document.querySelector("#round-trip").textContent) > 0`)

	page.Open("http://" + s.Admin + "/")
	page.Type("#search", name+"\r")
	page.UntilText(fmt.Sprintf(`#handoffs [data-entity="%s"][data-from="0"][data-to="1"][data-reason="walked"]`, avatar), name)
	page.Screenshot("map-handoff")
}

func pageGivesEveryOrder(t *testing.T, page playPage) {
	s := newShell(t).serveGlade()
	page.Open(s.playURL())
	page.entered()
	page.keepToasts()
	page.teleport(region.Vec3{X: 900, Y: 1500})
	page.callUnits(beside(middle, -100, 0))
	var rows int
	if page.Eval(`new Set([...document.querySelectorAll(".unit, .command")].map(e => e.offsetTop)).size`, &rows); rows != 2 {
		t.Errorf("the units and their commands take %d rows, and hide the world", rows)
	}
	page.Press("Escape")
	page.hasSelected(0)
	page.Press("KeyH")
	page.said("Select units first")
	page.UntilFunc("a box selects all three", func() bool {
		page.Drag(beside(middle, -250, -150), beside(middle, 50, 150))
		return page.count(selectedUnits) == 3
	})
	page.Press("KeyH")
	page.unitsAre("holding", "holding", "holding")
	page.Press("KeyF")
	page.ClickAt(middle)
	page.unitsAre("following", "following", "following")
	page.Press("KeyX")
	page.unitsAre("idle", "idle", "idle")

	page.Press("Digit1")
	page.ClickAt(beside(middle, -380, -200))
	page.said("Your guard refused: that is out of range")
	page.Press("KeyF")
	page.ClickAt(beside(middle, 0, -250))
	page.said("refused: there is no such target nearby")

	// The archer walks to two points, and then holds, out of range of the monster.
	page.Click(".unit:last-child")
	page.hasSelected(1)
	page.Press("KeyM")
	page.ClickAt(beside(middle, -300, 0))
	page.KeyDown("ShiftLeft")
	page.RightClickAt(beside(middle, -150, -150))
	page.Press("KeyH")
	page.KeyUp("ShiftLeft")
	page.Screenshot("play-queue")
	page.unitsAre("idle", "idle", "holding")
	watcher := onlooker(t, s, client.Options{Guest: "watcher"}, region.Vec3{X: 900})
	until(t, watcher, "the archer stands at the second point", func(r *client.Replica) bool {
		for e := range r.Others() {
			if e.Kind == game.KindUnit && !e.Mine && e.Pos().Dist(region.Vec3{X: 525, Y: 1125}) < 100 {
				return true
			}
		}
		return false
	})
	page.Press("KeyQ")
	page.hasSelected(3)
	page.Press("KeyR")
	page.ClickAt(page.onMap(gladeMonster))
	page.said("killed the wolf")

	corner := region.Vec3{X: -2500, Y: -2500}
	page.teleport(corner)
	page.Click("#regroup")
	page.unitsAre("following", "following", "following")
	page.Until(`document.querySelector("#regroup").hidden`)
	if at := page.position(); at.Dist(corner) > 70 {
		t.Errorf("regrouping has moved the avatar to %v", at)
	}
}

func pagePlayerFightsDiesAndRespawns(t *testing.T, page playPage) {
	// One blow of a player kills, but units would need many minutes.
	const combat = "WORLDMESH_GAME_COMBAT_"
	s := newShell(t, combat+"HEALTH=30000", combat+"DAMAGE=30000").serveGlade()
	page.Open(s.playURL())
	name := page.entered()
	page.keepToasts()
	page.teleport(region.Vec3{X: -1000})
	page.callUnits(beside(middle, 0, 150))
	const markup = "<img src=x>"
	rival := onlooker(t, s, client.Options{Guest: markup}, region.Vec3{X: -1200})

	// The rival stands 200 units west, which is 80 pixels.
	page.UntilFunc("the units attack the rival", func() bool {
		page.RightClickAt(beside(middle, -80, 0))
		return page.text(".unit .doing") == "attacking"
	})
	page.Press("KeyX")
	page.unitsAre("idle", "idle", "idle")

	until(t, rival, "the rival has killed the player", func(r *client.Replica) bool {
		victim := inView(r, game.KindPlayer, name)
		if victim == nil {
			return false
		}
		must(t, r.Send(game.InputControl, game.NewControl(region.Vec3{}, victim.Pos().Sub(r.Body().Pos).Yaw(), true)))
		return victim.Int("Health") == 0
	})
	page.said(markup + " killed you")
	page.Screenshot("play-death")
	page.said("You have died")
	page.UntilText("#health", "30000 / 30000")
	if images := page.count("#hud img"); images != 0 {
		t.Errorf("a name has become %d images", images)
	}
}

func pageShowsWholeNamesAndALargeBag(t *testing.T, page playPage) {
	s := newShell(t, "WORLDMESH_GAME_ITEMS_BAG_SIZE=100").serveGlade()
	page.BeforeLoad(`window.drawn = new Set(); const fill = CanvasRenderingContext2D.prototype.fillText;
		CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) { drawn.add(text); fill.call(this, text, ...rest) }`)
	page.Open(s.playURL())
	page.entered()
	names := []string{"Wilhelmina Wolfeschlegelsteinhausenbergerdorff of the Westmarch", "Christopher Montgomery", "Christopher Montgomerie"}
	page.rename(names[0])
	page.UntilText("#name", names[0])
	page.teleport(region.Vec3{X: -1000})
	onlooker(t, s, client.Options{Guest: names[1]}, region.Vec3{X: -1400, Y: 300})
	onlooker(t, s, client.Options{Guest: names[2]}, region.Vec3{X: -600, Y: 300})
	for _, name := range names {
		page.Until(fmt.Sprintf("drawn.has(%q)", name))
	}
	page.Until(`(name => name.scrollWidth <= name.clientWidth)(document.querySelector("#name"))`)
	page.Until(`document.querySelector("#player").getBoundingClientRect().bottom < document.querySelector("#help").getBoundingClientRect().top`)
	if slots := page.count("#bag .slot"); slots != 100 {
		t.Errorf("the bag has %d slots", slots)
	}
	page.Screenshot("play-names")
}
