package region

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Command is something that the outside, such as a web shop, can ask of the world: with
// POST /v1/commands/NAME, or "command NAME JSON". It runs exactly once for each idempotency key, and is
// answered once no crash can undo that. Request and Reply are game data, written as encoding/json writes
// them. Only the define function may use it.
type Command[Request, Reply any] struct {
	command  *world.Command
	requests *Event[commandRequest[Request]]
	receipts *Event[commandReceipt[Reply]]
}

type commandRequest[Request any] struct {
	Header world.CommandHeader
	// Record is set if the addressee is one.
	Record world.Address
	Value  Request
}

type commandReceipt[Reply any] struct {
	Header world.CommandHeader
	Value  Reply
	// Failed is set whenever there is no Value.
	Failed bool
	Error  string
}

// rememberKeys outlasts the retries of a web shop that was down overnight.
const rememberKeys = 24 * time.Hour

// NewCommand declares a command. [OnCommand] and [Command.Handle] say what it does.
func NewCommand[Request, Reply any](g *Game, name string) *Command[Request, Reply] {
	if name == "" || name[0] == '.' || name[0] == '-' || strings.Contains(name, "/") {
		g.failf("a command is named %q, which cannot be part of a URL or a command line: use a name such as \"grant\"", name)
	}
	rules := &g.program.rules
	requests := NewEvent[commandRequest[Request]](g, name+patch.CommandSuffix)
	receipts := NewEvent[commandReceipt[Reply]](g, name+patch.ReceiptSuffix)
	rules.Events[requests.index].Role, rules.Events[requests.index].Of = world.RoleCommand, len(rules.Commands)
	rules.Events[receipts.index].Role, rules.Events[receipts.index].Of = world.RoleReceipt, len(rules.Commands)
	m := &Command[Request, Reply]{requests: requests, receipts: receipts}
	m.command = &world.Command{
		Name: name, Request: requests.index, Receipt: receipts.index, Remember: Tick(g.Ticks(rememberKeys)),
		Parse: m.parse, NoReply: m.noReply, Reply: m.reply,
	}
	rules.Commands = append(rules.Commands, m.command)
	return m
}

// Remember sets for how long after it has run a repeat of a command gets the first answer. That is 24 hours
// of game time otherwise. Later, the same key runs the command again.
func (m *Command[Request, Reply]) Remember(d time.Duration) {
	g := m.requests.game
	if d <= 0 {
		g.failf("command %q: Remember(%v) would run a repeat again: give a time above zero", m.command.Name, d)
	}
	m.command.Remember = Tick(g.Ticks(d))
}

// OnCommand says what an entity or a record does with a command that is addressed to it. One for a player
// who is offline waits until their next login, and runs after Join. An error is the answer, and undoes
// nothing that fn has done, so check first.
func OnCommand[S, Request, Reply any](
	receiver Receiver[S], command *Command[Request, Reply], fn func(c *Ctx, state *S, request Request) (Reply, error),
) {
	receiver.receive(command.requests.index, command.requests.name, func(c *Ctx, state *S, e *world.Event) {
		request := schema.Unpack[commandRequest[Request]](command.requests.schema, e.Payload)
		reply, err := fn(c, state, request.Value)
		command.answer(c, request.Header, reply, err)
	})
}

// Handle says what happens to a command that has no addressee. fn runs without an entity, as a start hook
// does: it can spawn, send and call.
func (m *Command[Request, Reply]) Handle(fn func(c *Ctx, request Request) (Reply, error)) {
	g := m.requests.game
	if m.command.ForWorld {
		g.failf("command %q has Handle twice: merge the two functions", m.command.Name)
	}
	m.command.ForWorld = true
	g.program.worldCommands[m.requests.index] = func(c *Ctx, e *world.Event) {
		request := schema.Unpack[commandRequest[Request]](m.requests.schema, e.Payload)
		reply, err := fn(c, request.Value)
		m.answer(c, request.Header, reply, err)
	}
}

// checkCommands notes who handles each, once the avatars' kind is known.
func (g *Game) checkCommands() {
	p := g.program
	for _, command := range p.rules.Commands {
		for _, kind := range p.rules.Kinds {
			handled := p.handlers[handlerKey{kind.Index, true, command.Request}] != nil
			command.ForPlayers = command.ForPlayers || handled && kind == p.rules.Avatar
			command.ForOthers = command.ForOthers || handled && kind != p.rules.Avatar
		}
		for event, record := range p.records {
			if record.handlers[command.Request] != nil {
				command.ForRecords = append(command.ForRecords, strings.TrimSuffix(p.rules.Events[event].Name, patch.RecordSuffix))
			}
		}
		if slices.Sort(command.ForRecords); !command.ForWorld && !command.ForPlayers && !command.ForOthers && command.ForRecords == nil {
			g.failf("nothing handles the command %q: call region.OnCommand, or its Handle", command.Name)
		}
	}
}

// answer sends the receipt home. It is an output like any other, so a fault undoes it with the effect.
func (m *Command[Request, Reply]) answer(c *Ctx, header world.CommandHeader, reply Reply, err error) {
	header.Status = world.CommandDone
	receipt := commandReceipt[Reply]{Header: header, Value: reply}
	if err != nil {
		receipt = commandReceipt[Reply]{Header: header, Failed: true, Error: errorText(err)}
	}
	c.region.farEvents = append(c.region.farEvents, m.receipts.seal(c, 0, &receipt))
}

func (m *Command[Request, Reply]) parse(header world.CommandHeader, record world.Address, text []byte) ([]byte, error) {
	request, decoder := commandRequest[Request]{Header: header, Record: record}, json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // or a misspelt field would grant nothing, for good
	if err := decoder.Decode(&request.Value); err != nil {
		example, _ := json.Marshal(new(Request)) // it is only a hint
		return nil, fmt.Errorf("%s: send the form %.200s", strings.TrimPrefix(err.Error(), "json: "), example)
	}
	payload := schema.Pack(m.requests.schema, nil, &request)
	return payload, checkMessage(m.requests.schema, payload)
}

func (m *Command[Request, Reply]) noReply(header world.CommandHeader, failure string) []byte {
	return schema.Pack(m.receipts.schema, nil, &commandReceipt[Reply]{Header: header, Failed: true, Error: failure})
}

func (m *Command[Request, Reply]) reply(payload []byte) ([]byte, error) {
	receipt := schema.Unpack[commandReceipt[Reply]](m.receipts.schema, payload)
	if receipt.Failed {
		return nil, errors.New(receipt.Error)
	}
	return json.Marshal(&receipt.Value)
}
