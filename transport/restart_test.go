package transport_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestRestartTakesAClientBackOnTheSameConnection(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	ticks := 0
	ann, g := s.node("a").dial(client.Dial, client.Options{Guest: "ann", Handlers: client.Handlers{Tick: func(*client.Replica) { ticks++ }}})
	// More than the eras that a datagram can tell apart.
	const restarts = 20
	for i := range restarts {
		tick, before := uint16(900-40*i), 0
		g.inputQueue.Store(nil)
		must(t, g.Restart(bounded(t), s.welcome(client.Tick(tick))))
		ann.Do(func(r *client.Replica) {
			if before = ticks; r.Self() != nil || r.Tick() != client.Tick(tick) || r.Stats().Restarts != i+1 {
				t.Fatalf("after restart %d the replica is at tick %d, with %+v", i+1, r.Tick(), r.Stats())
			}
		})
		g.openInputQueue(tick)
		g.showTo(ann.Client)
		until(t, ann.Client, "inputs are paced again", func(*client.Replica) bool { return ticks > before })
	}
	if ann.ResumeToken() != s.resume || len(s.guests) > 0 {
		t.Errorf("the client has the token %q, not %q, or has logged in again", ann.ResumeToken(), s.resume)
	}
	ann.Do(func(*client.Replica) {
		if want := append([]string{"enter"}, slices.Repeat([]string{"reset true", "restart", "enter"}, restarts)...); !slices.Equal(ann.events, want) {
			t.Errorf("the handlers were told %q", ann.events)
		}
	})
}

func TestRestartAfterACancelledOneWaitsForItsOwnAnswerAndKeepsOrders(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	n := s.node("a")
	r := loginRaw(t, n.Addr().String(), "ann")
	g := s.nextGuest()
	g.inputQueue.Store(nil)
	// These stand between the server and the answers.
	order := protocol.AppendFrame(nil, protocol.AppendInputMessage(nil, 0, codec.AppendU64([]byte{addReliablyInput}, uint64(0))))
	r.write(slices.Repeat(order, 3))

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- g.Restart(ctx, s.welcome(900)) }()
	r.expect(protocol.WelcomeMessage)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled restart returned %v", err)
	}
	go func() { done <- g.Restart(t.Context(), s.welcome(800)) }()
	r.expect(protocol.WelcomeMessage)
	ready := protocol.AppendFrame(nil, []byte{protocol.ReadyMessage})
	r.write(ready)
	select {
	case err := <-done:
		t.Fatalf("the answer to the first welcome ended the second restart: %v", err)
	case <-time.After(200 * time.Millisecond):
	}
	r.write(ready)
	must(t, <-done)

	g.openInputQueue(800)
	eventually(t, "the orders reach the new line", func() bool {
		return g.InputQueue().HasRequests() && n.traffic.RequestBytes.Load() == uint64(3*(len(order)-1))
	})
	r.write(ready)
	r.endsWith(nil, protocol.CodeProtocol, "answers no welcome")
	if err := g.Restart(bounded(t), s.welcome(700)); err == nil {
		t.Error("a connection that has ended was restarted")
	}
}

func TestDatagramsFromBeforeARestartAreDropped(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	n := s.node("a")
	r := loginRaw(t, n.Addr().String(), "ann")
	g := s.nextGuest()
	var old protocol.Ack
	for range 10 {
		g.SendSnapshot(g.snapshot())
		header := r.snapshot()
		old.Add(header.Seq, header.Receipt)
	}
	done := make(chan error, 1)
	go func() { done <- g.Restart(t.Context(), s.welcome(900)) }()
	r.expect(protocol.WelcomeMessage)
	r.write(protocol.AppendFrame(nil, []byte{protocol.ReadyMessage}))
	must(t, <-done)
	g.openInputQueue(900)

	relay := []byte{protocol.RelayDatagram, 1}
	protocol.Era(1).Stamp(relay)
	eventually(t, "a datagram of the new era has come in behind the old ones", func() bool {
		must(t, r.SendDatagram((&protocol.Inputs{Ack: old}).Append(nil)))
		must(t, r.SendDatagram(relay))
		return n.traffic.RelayBytes.Load() > 0
	})
	if taken := n.traffic.InputBytes.Load(); taken > 0 {
		t.Errorf("%d bytes of old acknowledgements were taken", taken)
	}

	// The client's half: a snapshot that the welcome has overtaken.
	replica, err := local.NewClient(s.welcome(1000).Message(), client.Handlers{})
	must(t, err)
	must(t, replica.ReceiveMessage(s.welcome(900).Message()))
	if must(t, replica.ReceiveDatagram(g.snapshot(), time.Now())); replica.Self() != nil {
		t.Error("a client applied a snapshot from before the restart")
	}
}

func TestSnapshotsMayHaveGapsInTheirNumbers(t *testing.T) {
	t.Parallel()
	ann, g := newStage(t).node("a").dial(client.Dial, client.Options{Guest: "ann", NoReconnect: true})
	// Without acknowledgements that count, the connection would end before these do.
	for i := range 300 {
		g.header.Seq += uint16(i % 7 * 50)
		g.SendSnapshot(g.snapshot())
		if i%10 == 0 {
			g.showTo(ann.Client)
		}
	}
	g.showTo(ann.Client)
}

func TestSendsNeverBlockOnAClientThatIsGoneAcrossRestarts(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	socket, dial := newPath(t)
	_, g := s.node("a").dial(dial, client.Options{Guest: "ann", NoReconnect: true})
	socket.silenced.Store(true)
	// Together they are more than QUIC's congestion window and its queue hold.
	for range 8 {
		for range 25 {
			g.SendSnapshot(append(g.snapshot(), make([]byte, 1000)...))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		if err := g.Restart(ctx, s.welcome(900)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a restart of a silent client returned %v", err)
		}
		cancel()
		g.openInputQueue(900)
	}
	if g.node.traffic.DroppedSnapshots.Load() == 0 {
		t.Error("QUIC's queue was never full")
	}
}

func TestAMoveChangesTheSceneAndDescribesEachSpaceOnce(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	n, scenes := s.node("a"), make(chan string, 1)
	ann, g := n.dial(client.Dial, client.Options{Guest: "ann", Handlers: client.Handlers{Space: func(r *client.Replica) {
		var floor string
		space, instance := r.Space()
		scenes <- fmt.Sprint(space, "/", instance, " ", r.Shared("floor", &floor), " ", len(floor))
	}}})
	const large = 100_000
	worlds := map[string]*protocol.World{}
	for i, space := range []string{"crypt", "desert"} {
		worlds[space] = protocol.Describe(s.rules)
		worlds[space].Shared = map[string]json.RawMessage{"floor": json.RawMessage(strconv.Quote(strings.Repeat("x", large+i)))}
	}
	for i, to := range []struct {
		space, instance string
		floor           int
	}{{"crypt", "1", large}, {"desert", "", large + 1}, {"crypt", "2", large}, {"crypt", "1", large}} {
		welcome := s.welcome(900)
		welcome.Space, welcome.Instance, welcome.World = to.space, to.instance, worlds[to.space]
		must(t, g.Restart(bounded(t), welcome))
		if got, want := <-scenes, fmt.Sprint(to.space, "/", to.instance, " <nil> ", to.floor); got != want {
			t.Errorf("move %d shows %q, want %q", i, got, want)
		}
	}
	ann.Do(func(r *client.Replica) {
		if stats := r.Stats(); stats.Moves != 4 || stats.Restarts != 0 || n.traffic.MessageBytes.Load() > 3*large {
			t.Errorf("the client has %+v, after %d bytes", stats, n.traffic.MessageBytes.Load())
		}
	})
}

func TestAGameWithSpacesRefusesAClientThatCannotFollowAMove(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.space = "world"
	r := dialRaw(t, s.node("a").Addr().String(), true)
	r.write(hello(protocol.Version, "ann"))
	r.endsWith(nil, protocol.CodeVersion, "update the client")
}
