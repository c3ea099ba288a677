//go:build unix

package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/botdriver"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

var heroes = flag.Int("heroes", 10, "how many bots go in and out of instances in TestHeroesAndItemsOutliveAKillAndARollingRestart")

var scenery = map[string]string{"world": "grass", "desert": "sand", "crypt": "bones"}

// adventurer is the bot of one hero. The client's lock guards it.
type adventurer struct {
	*client.Client
	number  int
	driver  *botdriver.Driver
	resting bool
	// stayed counts the ticks in this space, and moves the changes of space.
	stayed, moves int
}

// Think gives an item as it arrives, and soon moves on. It asks again, since a crash may undo what it has asked for.
func (a *adventurer) Think(t *bot.Turn) {
	const giveAfter, leaveEvery = 2, 10
	space, _ := t.View.Space()
	switch a.stayed++; {
	case a.stayed == giveAfter:
		t.Send("give", t.Rand.IntN(partySize))
	case a.stayed%leaveEvery != 0:
	case a.resting:
		if space != "world" || !t.View.Self().Bool("Resting") {
			t.Send("travel", journey{region.Location{Space: "world"}, campOf(a.number), true})
		}
	case space != "crypt" || t.Rand.IntN(4) == 0:
		t.Send("travel", journey{To: region.Location{Space: "crypt", Instance: strconv.Itoa(a.number/partySize + t.Rand.IntN(2))}})
	default:
		t.Send("travel", journey{To: region.Location{Space: []string{"world", "desert"}[t.Rand.IntN(2)]}, Pos: campOf(a.number)})
	}
}

type expedition struct {
	t           *testing.T
	shell       *shell
	nodes       [3]*server
	adventurers []*adventurer
}

func (e *expedition) launch(i int) {
	e.nodes[i] = e.shell.serve("--regions", "3x1", "--node", fmt.Sprint("n", i), "--data", fmt.Sprint("data", i))
}

func (e *expedition) join(number int) *adventurer {
	a := &adventurer{number: number}
	a.Client = e.login(number, client.Options{Guest: strconv.Itoa(number), Handlers: client.Handlers{
		Tick: func(r *client.Replica) {
			if a.driver == nil {
				a.driver = botdriver.New(a, bot.Roam, uint64(number), r)
			}
			_ = a.driver.Step() // an input fails between two connections
		},
		Space: func(r *client.Replica) {
			var shared string
			if space, _ := r.Space(); r.Shared("scenery", &shared) != nil || shared != scenery[space] {
				e.t.Errorf("hero %d finds %q in the space %q", number, shared, space)
			}
			a.stayed, a.moves = 0, a.moves+1
		},
		ViewError: func(err error) { e.t.Errorf("hero %d: %v", number, err) },
	}})
	return a
}

// await waits until something holds for each adventurer.
func (e *expedition) await(what string, holds func(*adventurer, *client.Replica) bool) {
	e.t.Helper()
	for _, a := range e.adventurers {
		until(e.t, a.Client, fmt.Sprintf("hero %d %s", a.number, what), func(r *client.Replica) bool { return r.Self() != nil && holds(a, r) })
	}
}

func (e *expedition) awaitMoves() {
	e.t.Helper()
	before := map[*adventurer]int{}
	e.await("plays", func(a *adventurer, _ *client.Replica) bool { before[a] = a.moves; return true })
	e.await("has moved", func(a *adventurer, _ *client.Replica) bool { return a.moves > before[a] })
}

func TestHeroesAndItemsOutliveAKillAndARollingRestart(t *testing.T) {
	t.Parallel()
	e := &expedition{t: t, shell: newShell(t, asDungeon+"=1", "WORLDMESH_STORE_REDIS="+redistest.Start(t).URL, "WORLDMESH_CLUSTER_PEER=127.0.0.1:0",
		"WORLDMESH_LOGIN_GRACE=1h", "WORLDMESH_LOGIN_SESSION_TTL=1h", "WORLDMESH_LOG_LEVEL=warn", "WORLDMESH_WORLD_WIDTH=24000", "WORLDMESH_WORLD_DEPTH=24000")}
	e.shell.patience *= 10
	for i := range e.nodes {
		e.launch(i)
	}
	for number := range *heroes {
		e.adventurers = append(e.adventurers, e.join(number))
	}
	e.awaitMoves()

	e.nodes[0].kill()
	e.awaitMoves()
	e.launch(0)
	for _, i := range []int{1, 2, 0} {
		e.nodes[i].interrupt()
		e.launch(i)
	}
	e.awaitMoves()

	e.await("is told to rest", func(a *adventurer, _ *client.Replica) bool { a.resting = true; return true })
	e.await("rests at home", func(a *adventurer, r *client.Replica) bool {
		space, _ := r.Space()
		return space == "world" && r.Self().Bool("Resting") && a.stayed > giftTicks
	})
	e.wantEachOnce()
}

// wantEachOnce counts the heroes and pets in all spaces, and the items in the characters as they are stored.
func (e *expedition) wantEachOnce() {
	admin := adminapi.NewClient(e.nodes[0].Admin, "")
	defer admin.Close()
	var listed []adminapi.ListedEntity
	eventually(e.t, "the entities are listed", func() bool {
		var err error
		listed, err = admin.Entities(bounded(e.t), adminapi.EntityFilter{})
		return err == nil
	})
	found := map[string][]string{}
	for _, entity := range listed {
		found[entity.Owner] = append(found[entity.Owner], entity.Kind+" in "+entity.Space)
	}
	holders, moves, reconnects, given := map[int][]int{}, 0, 0, 0
	for _, a := range e.adventurers {
		if got := slices.Sorted(slices.Values(found[strconv.Itoa(a.number)])); !slices.Equal(got, []string{"hero in world", "pet in world"}) {
			e.t.Errorf("hero %d has %q", a.number, got)
		}
		a.Do(func(r *client.Replica) { moves, reconnects = moves+a.moves, reconnects+r.Stats().Reconnects })
	}
	for hero, items := range e.storedItems() {
		for _, item := range items {
			if holders[item] = append(holders[item], hero); item/itemsEach != hero {
				given++
			}
		}
	}
	for item := range *heroes * itemsEach {
		if len(holders[item]) != 1 {
			e.t.Errorf("the item %d is with the heroes %v", item, holders[item])
		}
	}
	if len(listed) != 2**heroes || len(holders) != *heroes*itemsEach {
		e.t.Errorf("%d heroes have ended with %d entities and %d different items", *heroes, len(listed), len(holders))
	}
	e.t.Logf("%d heroes made %d moves and %d reconnections, and %d of %d items have another owner", *heroes, moves, reconnects, given, len(holders))
}

// storedItems logs all heroes out and in again, and returns what each has then.
func (e *expedition) storedItems() (items [][]int) {
	var logouts sync.WaitGroup
	for _, a := range e.adventurers {
		logouts.Go(func() { _ = a.Logout(bounded(e.t)) }) // if that is not confirmed, the login finds the avatar in the world
	}
	logouts.Wait()
	for _, a := range e.adventurers {
		c, k := e.login(a.number+1, client.Options{Guest: strconv.Itoa(a.number)}), knapsack{}
		until(e.t, c, "the knapsack is seen", func(r *client.Replica) bool {
			return r.Self() != nil && r.Self().Component("knapsack").Decode(&k) == nil
		})
		c.Close()
		items = append(items, k.Items)
	}
	return items
}

// login tries again, as a player would if the servers are busy.
func (e *expedition) login(node int, options client.Options) (c *client.Client) {
	options.ReconnectFor = e.shell.patience
	eventually(e.t, "a hero has logged in", func() bool {
		var err error
		c, err = e.nodes[node%len(e.nodes)].dial(options)
		return err == nil
	})
	return c
}
