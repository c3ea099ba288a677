package shard_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/region"
)

type juggler struct {
	Story string `mesh:"all"`
}

type jugglersItem struct {
	Name  string
	Count int32
}

type jugglersBag struct {
	Items  []jugglersItem            `mesh:"owner"`
	Notes  region.Map[string, int32] `mesh:"owner"`
	Last   *string                   `mesh:"owner"`
	Seal   []byte                    `mesh:"owner"`
	Throws int32                     `mesh:"owner"`
}

type thrownSword struct{ Back region.Timer }

// juggling has a player throw their sword on the ground as often as they have asked to. It comes back by itself.
func juggling(g *region.Game) error {
	jugglers := region.NewKind[juggler](g, "juggler", region.KindOptions{})
	swords := region.NewKind[thrownSword](g, "sword", region.KindOptions{})
	bags, returns := region.NewComponent[jugglersBag](jugglers, "bag"), region.NewEvent[string](g, "return")
	throws, writes := region.NewReliableInput[int32](g, "throw"), region.NewReliableInput[string](g, "write")
	written := region.NewReliableNotice[string](g, "written")
	jugglers.Avatar(region.AvatarHooks[juggler]{
		Start: func(string, *rand.Rand) vec { return home },
		Join: func(c *region.Ctx, j *juggler, _ region.Login) {
			j.Story = strings.Repeat("🗡", 1000)
			bags.Edit(c).Items = append(slices.Repeat([]jugglersItem{{"stone", 1}}, 499), jugglersItem{"sword", 1})
		},
	})
	phase := g.Phase("juggle")
	jugglers.Each(phase, func(c *region.Ctx, _ *juggler) {
		for n := range throws.Received(c) {
			bags.Edit(c).Throws += n
		}
		for text := range writes.Received(c) {
			bag := bags.Edit(c)
			bag.Notes.Set(text, int32(len(text)))
			bag.Last, bag.Seal = &text, append(bag.Seal, byte(len(text)))
			written.Tell(c, c.ID(), text)
		}
		at := slices.IndexFunc(bags.Get(c).Items, func(item jugglersItem) bool { return item.Name == "sword" })
		if at >= 0 && bags.Get(c).Throws > 0 {
			bag, sword := bags.Edit(c), thrownSword{}
			bag.Items, bag.Throws = slices.Delete(bag.Items, at, at+1), bag.Throws-1
			bag.Items[c.Rand().IntN(len(bag.Items))].Count++
			sword.Back.Start(c, 2)
			swords.SpawnFor(c, c.ID(), *c.Body, sword)
		}
	})
	swords.Each(phase, func(c *region.Ctx, s *thrownSword) {
		if s.Back.Fired(c) {
			returns.Send(c, c.Owner(), "sword")
			c.Despawn()
		}
	})
	region.OnEvent(jugglers, returns, func(c *region.Ctx, _ *juggler, _ region.ID, name string) {
		bag := bags.Edit(c)
		bag.Items = slices.Insert(bag.Items, c.Rand().IntN(len(bag.Items)), jugglersItem{name, 1})
	})
	return nil
}

// juggle looks for the sword whenever its code runs, and keeps a copy of the items from the handler for them.
const juggle = `(async () => {
	Object.assign(window, {problems: [], copy: [], written: 0, landed: 0, bag: () => client.replica.self?.components.bag});
	window.carried = () => bag().Items.some((item) => item.Name === "sword");
	const look = () => window.client && bag() && carried() && client.replica.others().length > 0 && problems.push("two swords");
	const connect = () => worldmesh.connect({server: %s, guest: "ann", handlers: {
		snapshot: look,
		field: look,
		enter: (entity) => (entity.kind === "sword" ? landed++ : copy = [...entity.components.bag.Items], look()),
		item: (_, {path, op, key, value}) => path === "bag.Items" && copy.splice(key, op === "inserted" ? 0 : 1, ...(value ? [value] : [])),
		notice: ({fields}) => bag().Notes.has(fields.Value) ? written++ : problems.push("an early notice"),
		viewError: (message) => problems.push(message),
		mistake: (message) => problems.push(message),
	}});
	// On a busy machine two nodes can take longer over a first login than a client waits.
	window.client = await connect().catch(connect).catch(connect);
	window.asJSON = (value) => JSON.stringify(value, (_, v) =>
		v instanceof Map ? Object.fromEntries(v) : v instanceof Uint8Array ? btoa(String.fromCharCode(...v)) : v);
	return true;
})()`

// startLossyRelay passes one client's packets to a server and back, and drops every tenth of the server's.
func startLossyRelay(t *testing.T, server string) (address string) {
	t.Helper()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	to, err := net.ResolveUDPAddr("udp", server)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		var player net.Addr
		for packet, answers := make([]byte, 1<<16), 0; ; {
			n, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			if from.String() != to.String() {
				player = from
				_, _ = socket.WriteTo(packet[:n], to)
			} else if answers++; answers%10 != 0 {
				_, _ = socket.WriteTo(packet[:n], player)
			}
		}
	}()
	return socket.LocalAddr().String()
}

func TestBrowserHasTheRightBagThroughLossAndAReconnection(t *testing.T) {
	t.Parallel()
	site := serveClientLibrary(t)
	browsertest.Run(t, browsertest.Tests{"juggling": func(t *testing.T, page *browsertest.Page) {
		f := &fleet{t, redistest.Start(t, "--appendonly", "yes")}
		stays, drains := startDefined(t, f.settings("a"), juggling), startDefined(t, f.settings("b"), juggling)
		status := drains.Status()
		status.Address = startLossyRelay(t, status.Address)
		server, err := json.Marshal(status)
		must(t, err)
		page.Open(site)
		page.Eval(fmt.Sprintf(juggle, server), nil)
		page.Until(`client.replica.self?.fields.Story === "🗡".repeat(1000) && bag().Items.length === 500`)

		wantSameBag := func() {
			t.Helper()
			page.Until(`problems.length > 0 || client.replica.self && bag().Throws === 0 && carried() && written === bag().Notes.size`)
			var got struct {
				Problems         []string
				Bag, Items, Copy string
			}
			page.Eval(`({problems, bag: asJSON(bag()), items: asJSON(bag().Items), copy: asJSON(copy)})`, &got)
			entity, err := stays.admin.Entity(bounded(t), "ann")
			must(t, err)
			var seen any
			must(t, json.Unmarshal([]byte(got.Bag), &seen))
			if len(got.Problems) > 0 || got.Copy != got.Items || fmt.Sprint(seen) != fmt.Sprint(entity.State["bag"]) {
				t.Fatalf("problems: %q\nthe page has %v\nits copy is %s\nthe server has %v", got.Problems, seen, got.Copy, entity.State["bag"])
			}
		}
		page.Eval(`(client.replica.send("throw", 15), ["__proto__", "🗡", "\uffff", "<b>"].forEach((text) => client.replica.send("write", text)))`, nil)
		page.Until(`problems.length > 0 || written === 4 && landed > 0`)
		wantSameBag()

		page.Eval(`(client.replica.send("throw", 10), client.replica.send("write", "moving"))`, nil)
		page.Until(`problems.length > 0 || written === 5`)
		drains.Stop()
		page.Until(`client.stats.reconnects >= 1`)
		wantSameBag()
		page.Eval(`client.logout()`, nil)
	}})
}
