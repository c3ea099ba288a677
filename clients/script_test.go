package clients_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/transport/client"
)

// player is a process, and what its avatar must be by the game's rules.
type player struct {
	*process
	program program
	node    node
	want    entity
	space   string
}

// run is the state of the script. Only the test's goroutine may use it.
type run struct {
	t       *testing.T
	players []*player
	// total is the tally of the main space.
	total int
}

func TestScriptedRun(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the nodes listen on 127.0.0.2")
	}
	programs, redis := buildPrograms(t), redistest.Start(t, "--appendonly", "yes")
	// The first node has the regions of the main space when the second joins, so it is the one to lose.
	dies, stays := startNode(t, "a", redis.URL), startNode(t, "b", redis.URL)
	r := &run{t: t}
	for _, p := range programs {
		r.join(p, p.name+"-a", dies)
		r.join(p, p.name+"-b", stays)
	}
	r.agree("all have logged in")
	r.walk()
	r.give()
	r.talk()
	r.transfer()
	r.travel()
	r.resume()
	r.loseNode(dies)
	r.walk()
	r.give()
	r.logOut()
	for transport, lost := range map[string]int32{"quic": stays.lostUDP.Load(), "websocket": stays.lostTCP.Load()} {
		if lost == 0 && slices.ContainsFunc(programs, func(p program) bool { return p.transport == transport }) {
			t.Errorf("nothing was lost over %s", transport)
		}
	}
}

func (r *run) join(program program, name string, at node) {
	p := &player{process: program.logIn(r.t, name, at.outside, at.pin, name), program: program, node: at, space: "world"}
	p.want = entity{ID: p.await("welcome", 0).Avatar, Pos: flat(startOf(name))}
	r.players = append(r.players, p)
}

func (a point) isNear(b point) bool { return math.Hypot(a[0]-b[0], a[1]-b[1]) < 0.25 }

// fault returns what is wrong with a player's view, or nothing.
func (r *run) fault(p *player, view event) string {
	if !view.Connected || view.Avatar != p.want.ID || view.Space != p.space || !view.Predicted.isNear(p.want.Pos) {
		return fmt.Sprintf("it should be connected as %+v in %s", p.want, p.space)
	}
	if p.space == "world" && view.Total != r.total || p.space != "world" && view.Total != 0 {
		return fmt.Sprint("the tally of the main space is ", r.total)
	}
	others := view.Entities
	for _, other := range r.players {
		if want := other.want; other.space == p.space {
			i := slices.IndexFunc(others, func(e entity) bool {
				return e.ID == want.ID && e.Pos.isNear(want.Pos) && e.Score == want.Score && slices.Equal(e.Items, want.Items)
			})
			if i < 0 {
				return fmt.Sprintf("it lacks %s as %+v", other.name, want)
			}
			others = slices.Concat(others[:i], others[i+1:])
		}
	}
	if len(others) > 0 {
		return fmt.Sprintf("it should not have %+v", others)
	}
	return ""
}

// agree waits until every view is right.
func (r *run) agree(when string) {
	r.t.Helper()
	for _, p := range r.players {
		for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(50 * time.Millisecond) {
			fault := r.fault(p, p.ask("view", "view")())
			if fault == "" {
				break
			}
			if time.Now().After(deadline) {
				r.t.Fatalf("once %s, the view of %s stays wrong: %s", when, p.name, fault)
			}
		}
	}
}

// walk takes fewer steps at a time than a datagram repeats, so that none can be lost for good.
func (r *run) walk() {
	const steps = 5
	for _, way := range []point{{1, 0}, {1, -0.5}} {
		var answers []func() event
		for _, p := range r.players {
			answers = append(answers, p.ask("walked", "walk", way[0], way[1], steps))
		}
		for i, p := range r.players {
			p.want.Pos = point{p.want.Pos[0] + steps*speed*way[0], p.want.Pos[1] + steps*speed*way[1]}
			// The server cannot have had the last input yet.
			if got := answers[i]().Predicted; !got.isNear(p.want.Pos) {
				r.t.Errorf("%s predicts %v, and not %v", p.name, got, p.want.Pos)
			}
		}
		r.agree("all have walked")
	}
}

func (r *run) give() {
	for i, p := range r.players {
		for _, n := range []int{1000 + i, -7, len(p.want.Items)} {
			p.send("give", n)
			p.want.Items, p.want.Score, r.total = append(p.want.Items, n), p.want.Score+n, r.total+n
			p.want.Pos[1] += shove
		}
	}
	r.agree("all have been given items")
}

// talk has one text that is too long for a packet, and for one message of a WebSocket.
func (r *run) talk() {
	var want []string
	for i, p := range r.players {
		text := p.name + ` says "grüß\dich" 🐉`
		if i == 0 {
			text += strings.Repeat("é ", 6000) + "."
		}
		p.send("say", text)
		want = append(want, text)
	}
	slices.Sort(want)
	for _, p := range r.players {
		p.await("notice", len(want)-1)
		var heard []string
		for _, notice := range p.all("notice") {
			heard = append(heard, notice.Text)
		}
		if slices.Sort(heard); !slices.Equal(heard, want) {
			r.t.Errorf("%s has heard %.80q", p.name, heard)
		}
	}
}

// travel takes one player of each program to the cave and back.
func (r *run) travel() {
	for _, space := range []string{"cave", "world"} {
		for pair := range slices.Chunk(r.players, 2) {
			pair[1].send("travel", space)
			pair[1].space = space
		}
		r.agree("some have gone to the " + space)
	}
}

// resume has a new process take each session over. Its guest name would give it another avatar.
func (r *run) resume() {
	for pair := range slices.Chunk(r.players, 2) {
		p := pair[0]
		token := p.ask("view", "view")().ResumeToken
		must(r.t, p.stdin.Close())
		p.awaitExit()
		p.process = p.program.logIn(r.t, p.name, p.node.outside, p.node.pin, "stranger", token)
	}
	r.agree("some have resumed")
}

// loseNode first has a visitor log out. That waits until the journal has its tick, so the recovery undoes nothing of the script.
func (r *run) loseNode(n node) {
	eventually(r.t, "a visitor has logged out", func() bool {
		visitor, err := client.Dial(r.t.Context(), client.Options{Address: n.inside, CertificateSHA256: n.pin, Guest: "visitor"})
		return err == nil && visitor.Logout(r.t.Context()) == nil
	})
	var welcomes []int
	for _, p := range r.players {
		welcomes = append(welcomes, len(p.all("welcome")))
	}
	n.Kill(r.t)
	for i, p := range r.players {
		p.await("welcome", welcomes[i])
	}
	r.agree("a node has died")
}

func (r *run) logOut() {
	for len(r.players) > 0 {
		var leaving []*player
		leaving, r.players = r.players[:(len(r.players)+1)/2], r.players[(len(r.players)+1)/2:]
		for _, p := range leaving {
			p.send("logout")
		}
		for _, p := range leaving {
			if code := p.await("closed", 0).Code; code != "logged_out" {
				r.t.Errorf("%s was closed as %s", p.name, code)
			}
			p.awaitExit()
		}
		r.agree("some have logged out")
	}
}
