package transport_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/transport/client"
)

func largeNotice(n int) []byte {
	return protocol.AppendNotice(nil, world.Tick(n), &world.Notice{Type: 1, Payload: make([]byte, world.MaxMessageBytes)})
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	r := loginRaw(t, s.node("a").Addr().String(), "ann")
	g := s.nextGuest()
	for n := range 32 { // not so many that it could be dropped for a growing backlog first
		g.SendMessage(largeNotice(n))
	}
	r.endsWith(nil, protocol.CodeTooSlow, "stopped reading")
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// It measures the heap, so it runs alone.
func TestWaitingClientsShareOneCopyOfTheWelcomeAndOfEachNotice(t *testing.T) {
	const clients, size = 20, 8 << 20
	s := newStage(t)
	s.rules.Shared["atlas"] = json.RawMessage(`"` + strings.Repeat("7", size) + `"`)
	s.world = protocol.Describe(s.rules)
	s.world.Encoded()
	n := s.node("a")
	before := liveBytes()
	for range clients {
		dialRaw(t, n.Addr().String(), true).write(hello(protocol.Version, "ann"))
		g := s.nextGuest()
		s.mu.Lock()
		s.current = nil // or the next would replace it
		s.mu.Unlock()
		for n := range size / world.MaxMessageBytes {
			g.SendMessage(largeNotice(n))
		}
	}
	if grown := liveBytes() - before; grown > clients*size/2 {
		t.Errorf("%d clients that wait for twice %d bytes take %d", clients, size, grown)
	}
}

func TestAClientIsNotSentTheDescriptionThatItHas(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.rules.Shared["atlas"] = json.RawMessage(`"` + strings.Repeat("7", 100_000) + `"`)
	n := s.node("a")
	ann, g := n.dial(client.Dial, client.Options{Guest: "ann"})
	before := n.traffic.MessageBytes.Load()
	must(t, g.Restart(bounded(t), s.welcome(900)))
	g.Close(protocol.Refuse(protocol.CodeMoved, "draining"))
	s.back(ann)
	var atlas string
	ann.Do(func(r *client.Replica) { must(t, r.Shared("atlas", &atlas)) })
	if sent := n.traffic.MessageBytes.Load() - before; sent > 10_000 || len(atlas) != 100_000 {
		t.Errorf("a restart and a reconnection took %d bytes, and left an atlas of %d", sent, len(atlas))
	}
}

func TestAConnectionIsNotRestartedIntoAnotherGame(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	_, g := s.node("a").dial(client.Dial, client.Options{Guest: "ann"})
	slices.Reverse(s.rules.Inputs)
	if why, _ := errors.AsType[*protocol.Refusal](g.Restart(bounded(t), s.welcome(900))); why == nil || !why.Code.Retry() {
		t.Errorf("the restart gave %v", why)
	}
}

func TestTheCallerIsToldWhichInputsMayHaveRunAndWhichHaveNot(t *testing.T) {
	t.Parallel()
	// No world takes inputs on a stage, so they stay in the line, which holds 16.
	const sent, queued = 20, 16
	var inDoubt, unsent []float64
	ann, g := newStage(t).node("a").dial(client.Dial, client.Options{Guest: "ann", NoReconnect: true, Handlers: client.Handlers{
		Undelivered: func(in client.Input, why error) {
			if errors.Is(why, client.ErrInDoubt) {
				inDoubt = append(inDoubt, in.Float("Value"))
			} else {
				unsent = append(unsent, in.Float("Value"))
			}
		},
	}})
	for n := range sent {
		must(t, ann.Send("add reliably", addend{float64(n)}))
	}
	eventually(t, "the input queue is full", func() bool { return g.InputQueue().WaitingRequests() == queued })
	g.Close(protocol.Refuse(protocol.CodeMoved, "draining"))
	endsWith(t, ann.Client, client.CodeMoved)
	if len(inDoubt) != queued || !slices.IsSorted(inDoubt) || fmt.Sprint(unsent) != "[16 17 18 19]" {
		t.Errorf("%v may have run, and %v have not", inDoubt, unsent)
	}
}

// warnings keeps what a server logs.
type warnings struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *warnings) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(line)
}

func (w *warnings) has(text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Contains(w.text.String(), text)
}

func TestNoLoginFailsWithNothingInTheLog(t *testing.T) {
	t.Parallel()
	s, log := newStage(t), &warnings{}
	s.rules.Shared["atlas"] = json.RawMessage(`"` + strings.Repeat("7", 5_200_000) + `"`)
	n := s.node("a", func(o *network.ServerOptions) {
		o.Log, o.Limits.LoginTimeout = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})), 3*time.Second
	})
	dial := func(opening []byte) *raw {
		r := dialRaw(t, n.Addr().String(), true)
		r.write(opening)
		return r
	}
	want := func(text string) {
		eventually(t, "the log has "+text, func() bool { return log.has(text) })
	}
	dial([]byte{0})

	impatient := dial(hello(protocol.Version, "ann"))
	s.nextGuest()
	must(t, impatient.CloseWithError(0, ""))
	want("code=lost")

	dial(hello(1, "ann")).endsWith(nil, protocol.CodeVersion, "update the client")
	want(`code=version reason="the client speaks protocol 1 and`)

	n.refusal.Store(protocol.Refuse(protocol.CodeDenied, "the token has expired"))
	dial(hello(protocol.Version, "ann"))
	want(`code=denied reason="the token has expired"`)
	want("code=too_slow")
}
