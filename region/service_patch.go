package region

import (
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// This file is what a patch can declare about the stored messages of services and commands.

// Requests are the stored requests of a service or a command: those of open calls, and commands that
// have yet to run. Give them to [Migrate]. Only the define function may use them.
type Requests struct{ of stored }

func (r Requests) stored() stored { return r.of }

// DropFields is Kind.DropFields for the requests.
func (r Requests) DropFields(paths ...string) { dropValueFields(r.of.changes, paths) }

func dropValueFields(changes *world.Changes, paths []string) {
	for _, path := range paths {
		changes.Dropped = append(changes.Dropped, patch.ValueField+"."+path)
	}
}

// Was declares names that earlier builds gave the service, so that its open calls and its replies go on.
func (s *Service[Request, Reply]) Was(names ...string) {
	for _, name := range names {
		s.replies.Was(name + patch.ReplySuffix)
		s.requests.Was = append(s.requests.Was, name+patch.RequestSuffix)
	}
}

// DropFields is Kind.DropFields for the replies that are under way or wait for a player.
func (s *Service[Request, Reply]) DropFields(paths ...string) {
	dropValueFields(s.stored().changes, paths)
}

// Requests returns the requests of the service's open calls.
func (s *Service[Request, Reply]) Requests() Requests {
	return Requests{stored{s.replies.game, "requests of the service", s.service.Name, &s.requests.Changes}}
}

func (s *Service[Request, Reply]) stored() stored {
	return stored{s.replies.game, "service", s.service.Name, s.replies.stored().changes}
}

// DropService discards the open calls and the replies of a service that the game no longer has.
func (g *Game) DropService(name string) {
	g.DropEvent(name + patch.RequestSuffix)
	g.DropEvent(name + patch.ReplySuffix)
}

// Was declares names that earlier builds gave the command, so that its keys keep their answers and those
// that wait still run.
func (m *Command[Request, Reply]) Was(names ...string) {
	for _, name := range names {
		m.requests.Was(name + patch.CommandSuffix)
		m.receipts.Was(name + patch.ReceiptSuffix)
	}
}

// DropFields is Kind.DropFields for the replies that are kept for repeats.
func (m *Command[Request, Reply]) DropFields(paths ...string) {
	dropValueFields(m.stored().changes, paths)
}

// Requests returns the requests of the commands that have yet to run.
func (m *Command[Request, Reply]) Requests() Requests {
	return Requests{stored{m.requests.game, "requests of the command", m.command.Name, m.requests.stored().changes}}
}

func (m *Command[Request, Reply]) stored() stored {
	return stored{m.receipts.game, "command", m.command.Name, m.receipts.stored().changes}
}

// DropCommand discards the answers and the waiting requests of a command that the game no longer has.
func (g *Game) DropCommand(name string) {
	g.DropEvent(name + patch.CommandSuffix)
	g.DropEvent(name + patch.ReceiptSuffix)
}
