package regiontest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// outside stands in for a server's outbox. Every tick of a test counts as durable.
type outside struct {
	calls []tickio.Call
	// awaited is the command that World.Command waits for, and receipt its answer.
	awaited, receipt *world.Event
}

// findCalls takes up the calls that were open before a Restart.
func (w *World) findCalls() {
	rules := w.engine.Rules()
	for _, s := range w.engine.Runners() {
		for _, e := range s.Region().Backlog().Held {
			if rules.Events[e.Type].Role == world.RoleRequest {
				w.calls = append(w.calls, tickio.CallOf(rules, &e))
			}
		}
	}
}

// serveCalls goes in an order that no layout changes, which a service with a memory needs.
func (w *World) serveCalls() {
	w.t.Helper()
	slices.SortFunc(w.calls, func(a, b tickio.Call) int { return a.Reply.Compare(&b.Reply.EventKey) })
	w.calls = slices.DeleteFunc(w.calls, func(call tickio.Call) bool {
		key := fmt.Sprintf("%016x%016x", xxhash.Sum64(fmt.Append(call.Reply.Append(nil), w.address())), uint64(call.Reply.Target))
		payload, err := call.Service.Serve(world.WithCallKey(context.Background(), key), call.Request)
		if errors.Is(err, world.ErrRetry) {
			return false
		}
		w.must(w.engine.Reply(call, payload)) // the payload carries any other error
		return true
	})
}

// Command is a request to run one of the game's commands. It is a plain value.
type Command struct {
	Name string
	// Player, Entity or Record is the addressee, if there is one.
	Player string
	Entity region.ID
	Record region.Address
	// Key is the idempotency key. If it is empty, the command gets a new one.
	Key string
	// Request is sent as JSON.
	Request any
}

// What World.Command returns besides the game's own errors.
var (
	// ErrWaiting says that the player is offline. Send the command again after their login, for its reply.
	ErrWaiting = world.ErrWaiting
	// ErrKeyUsed says that the key belongs to another request.
	ErrKeyUsed = world.ErrKeyUsed
)

// Command sends a command, and steps until it is answered. It decodes the reply into what reply points
// at, unless that is nil. A request that a server would refuse as malformed fails the test.
func (w *World) Command(c Command, reply any) error {
	w.t.Helper()
	if w != w.main() { // as on a server, whichever space the addressee is in
		return w.main().Command(c, reply)
	}
	rules, to := w.engine.Rules(), world.Addressee{ID: c.Entity, Record: c.Record.Record, Key: c.Record.Key}
	if c.Player != "" {
		to = world.Addressee{ID: region.PlayerID(c.Player), Player: true}
	}
	if c.Key == "" {
		c.Key = fmt.Sprint("regiontest ", w.Tick())
	}
	declared, err := rules.CommandNamed(c.Name)
	w.must(err)
	request, err := json.Marshal(c.Request)
	w.must(err)
	command, err := declared.Message(c.Key, to, request)
	w.must(err)
	w.awaited, w.receipt = &command, nil
	w.must(w.engine.Submit(command))
	w.Until(16*int(rules.FarTicks+1), func() bool { return w.receipt != nil })
	text, err := rules.Answer(w.receipt, &command)
	if err == nil && reply != nil {
		w.must(json.Unmarshal(text, reply))
	}
	return err
}

func (w *World) settle(e world.Event) {
	rules := w.engine.Rules()
	if w.awaited != nil && !e.IsOutgoing() && rules.Events[e.Type].Role == world.RoleReceipt &&
		world.ReadCommandHeader(e.Payload).Key == world.ReadCommandHeader(w.awaited.Payload).Key && rules.Answers(&e, w.awaited) {
		w.awaited, w.receipt = nil, &e
	}
}
