package node

import (
	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/moderation"
	"github.com/worldmesh/worldmesh/internal/world"
)

// makeLogins makes the router, the gate in front of it and the moderator, which all need each other.
func (n *Node) makeLogins() {
	o := &n.options
	n.moderator = &moderation.Moderator{
		Rules: n.rules, Store: o.Store, Log: n.log, Now: o.Loop.Now, Intervene: n.Intervene,
		EraseMail: func(player world.ID, done func()) { n.loop.Post(func() { n.mail.Erase(player, done) }) },
	}
	n.gate = access.New(access.Options{
		Settings: access.Settings{Tokens: o.Login.Tokens, Guests: o.Login.Guests, MaxPlayers: o.Login.MaxPlayers, MaxQueue: o.Config.Server.MaxQueue},
		Loop:     n.loop, Store: o.Store, Log: n.log, Hook: n.rules.OnLogin,
	})
	options := n.routerOptions()
	options.Room, options.Check, options.Change = n.gate.Room, n.gate.Check, n.moderator.Change
	n.router = login.NewRouter(options)
	n.gate.Router = n.router
}

// Moderator returns what carries out a game master's orders.
func (n *Node) Moderator() *moderation.Moderator { return n.moderator }

// Queued returns how many players wait for a place.
func (n *Node) Queued() int { return n.gate.Queued() }
