package sim

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	// moderateTicks is the longest time between two orders, and banTicks the longest ban.
	moderateTicks, banTicks = 40, 40
	// queueTicks is how long a client waits in a queue before it tries another node.
	queueTicks = 40
)

// Moderation counts the game master's orders that were confirmed, and the logins that had to wait. It is a plain value.
type Moderation struct {
	Kicks  int `json:"kicks"`
	Bans   int `json:"bans"`
	Edits  int `json:"edits"`
	Queued int `json:"queued"`
}

// placesPerNode makes nodes fill up on every third seed, although the cluster has room for all.
func (sim *simulator) placesPerNode() int {
	if o := &sim.options; o.GameMaster && o.Nodes >= 3 && sim.rules.Seed%3 == 0 {
		return o.Players/o.Nodes + 1
	}
	return maxPlayers
}

// moderate has some node kick, ban or edit some player, again and again until the faults end.
func (sim *simulator) moderate() {
	if sim.injector.ended {
		return
	}
	sim.schedule(sim.now+sim.between(sim.period, moderateTicks*sim.period), nil, sim.moderate)
	c, via := pick(&sim.timeline, sim.clients), pick(&sim.timeline, sim.machines).process
	if via.dead || c.ban != nil {
		return
	}
	give := func(order login.Order, confirmed func()) {
		c.orders++
		via.node.Intervene(c.name, order, 4*sim.timeout, func(_ login.Outcome, err error) {
			if err == nil { // one that has failed may yet be carried out
				c.orders--
				confirmed()
			}
		})
	}
	switch counts, token := &sim.counts.Moderation, c.resume; sim.random.IntN(3) {
	case 0:
		give(login.Order{Kick: protocol.Refuse(protocol.CodeKicked, "kicked")}, func() { counts.Kicks, c.voided = counts.Kicks+1, token })
	case 1:
		ban := &access.Ban{Name: c.name}
		sim.replaceBan(c, ban)
		sim.schedule(sim.now+sim.upTo(banTicks*sim.period), nil, func() { sim.replaceBan(c, nil) })
		give(login.Order{Kick: ban.Refusal()}, func() { counts.Bans, c.voided = counts.Bans+1, token })
	default: // it sets no field, so the character must come back as it left
		give(login.Order{Change: []byte("{}")}, func() { counts.Edits++ })
	}
}

func (sim *simulator) replaceBan(c *remoteClient, ban *access.Ban) {
	c.ban = ban
	_, err := access.Bans{Store: &sim.store.rows, Now: func() time.Time { return time.Time{} }}.Replace(context.Background(), c.name, ban)
	sim.fail(err)
}

// underOrder reports whether a game master may be taking a player's avatar out of the world.
func (sim *simulator) underOrder(name string) bool {
	return slices.ContainsFunc(sim.clients, func(c *remoteClient) bool { return c.name == name && c.orders > 0 })
}

// expectRefusal returns the check to make if a hello that is sent now gets in.
func (c *remoteClient) expectRefusal(hello protocol.Hello) (admitted func()) {
	ban, voided := c.ban, hello.Resume != "" && hello.Resume == c.voided
	return func() {
		if sim := c.sim; voided {
			sim.result.violate(sim.latest, "login", "%s resumes a session that a kick has ended", c.name)
		} else if ban != nil && ban == c.ban {
			sim.result.violate(sim.latest, "login", "%s logs in while banned", c.name)
		}
	}
}

// SendMessage implements session.Peer.
func (s *socket) SendMessage(message []byte) {
	switch {
	case s.first != nil:
		s.unread = append(s.unread, bytes.Clone(message))
	case message[0] == protocol.TransferMessage:
		s.beginTransfer(message)
	case message[0] == protocol.QueueMessage:
		s.wait()
	case s.Player != nil:
		s.Player.SendMessage(message)
	}
}

// wait has a client in a queue give up after a while.
func (s *socket) wait() {
	if sim := s.client.sim; !s.queued {
		s.queued = true
		sim.counts.Moderation.Queued++
		patience := queueTicks * sim.period
		if sim.injector.ended { // or a client that keeps picking full nodes would outlast the time for healing
			patience = sim.period
		}
		sim.schedule(sim.now+patience, nil, func() {
			if s.Player == nil {
				s.end(0)
			}
		})
	}
}
