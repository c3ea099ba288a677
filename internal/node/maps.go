package node

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

type nodeState string

const (
	// joining has never ticked. recovering has, and awaits the next world.
	joining    nodeState = "joining"
	running    nodeState = "running"
	recovering nodeState = "recovering"
	stopped    nodeState = "stopped"
)

var nodeStates = loop.States[nodeState]{
	joining:    {running, stopped},
	running:    {recovering, stopped},
	recovering: {running, stopped},
}

// mapSpace is a space that all nodes share. It has a member list and generations of its own, so it recovers by itself.
// It belongs to the loop, but for its membership.
type mapSpace struct {
	space
	membership *membership.Node
	state      nodeState
	// stopBeating ends the heartbeats. It is nil until the map has been started.
	stopBeating func()
	poll        poll
	drain       drain
}

// poll is the state of the membership's requests to the store.
type poll struct {
	// running is set during one, and again if another is wanted at once. over starts no more.
	running, again, over bool
	// cancel cuts the one short that is running.
	cancel context.CancelFunc
	// alarm numbers the timers for the next one. Only the last counts.
	alarm int
	// obstacle is why the last failed, and has since that time. logged is set once the log has it.
	obstacle error
	since    time.Time
	logged   bool

	// These belong to the poll that is running. founded is set if the node last set out to start a
	// world that nobody was running, begun is the world that it has made, and holding renews its lease.
	founded atomic.Bool
	begun   *World
	holding *loop.Scope
	joined  atomic.Bool
}

func (n *Node) addMap(id world.SpaceID, program tickio.Program, db store.Store) *mapSpace {
	m := &mapSpace{space: n.newSpace(id), state: joining}
	m.program, m.rules, m.store = program, program.Rules(), db
	options := n.options.Membership
	options.Rules, options.Store, options.Host, options.Log = m.rules, db, (*recovery)(m), m.log
	options.Now, options.Random, options.Wake = n.options.Loop.Now, n.options.Loop.Random, func() { m.loop.Post(m.pollNow) }
	if id != world.Main { // world.regions is for the main space
		options.Shape = func(nodes, cores int) (int, int) { return AutomaticShape(m.rules, nodes, cores) }
	}
	m.membership = membership.New(options)
	m.describe, m.name, m.abandon, m.entered = m.membership.Nodes, m.membership.Name, m.membership.Abandon, m.ticks
	n.maps = append(n.maps, m)
	return m
}

// AutomaticShape returns a first layout with more regions than cores.
func AutomaticShape(rules *world.Rules, nodes, cores int) (columns, rows int) {
	return grid.Shape(rules.Grid.Cells, max(2*cores, 4*nodes))
}

func (m *mapSpace) start() {
	// Heartbeats are not sent from the loop, or a node that loads a large world would seem dead.
	beating, stop := context.WithCancel(context.Background())
	m.stopBeating = stop
	m.loop.Repeat(beating, m.membership.Interval(), m.membership.Beat)
	m.pollNow()
}

func (m *mapSpace) become(next nodeState) { nodeStates.Move(&m.state, next, m.log, "node") }

// hasStopped also holds for a map that never started since the node left before it had joined.
func (m *mapSpace) hasStopped() bool {
	return m.state == stopped || m.stopBeating == nil && m != m.node.main
}

// fail stops the node, unless the map is another than the main one and the game is already being played.
func (m *mapSpace) fail(cause error) {
	if m == m.node.main {
		m.node.fail(cause)
		return
	} else if !m.node.joined {
		m.node.fail(fmt.Errorf("the space %q: %w", m.id, cause))
		return
	}
	m.log.Error("the space has stopped, and its players cannot log in until a start that can load it", "error", cause)
	m.drain.failed = true
	m.beginDrain()
}

// pollNow has the membership act on the store and the heartbeats. That may begin or end a world.
func (m *mapSpace) pollNow() {
	p := &m.poll
	if p.again = p.running; p.running || p.over {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.running, p.cancel, p.alarm = true, cancel, p.alarm+1
	m.loop.Go(ctx, 0, m.membership.Poll, func(err error) {
		cancel()
		p.running = false
		if m.polled(m.node.unlessLost(err)); p.again {
			m.pollNow()
			return
		}
		alarm := p.alarm
		m.loop.After(m.membership.Interval(), func() {
			if alarm == p.alarm {
				m.pollNow()
			}
		})
	})
}

func (m *mapSpace) polled(err error) {
	p, now := &m.poll, m.loop.Now()
	if p.obstacle == nil {
		p.since = now
	}
	switch p.obstacle = err; {
	case err == nil && p.logged:
		p.logged = false
		m.log.Info("the node takes part in the world again")
	case err == nil || errors.Is(err, context.Canceled):
	case errors.Is(err, ErrReplay):
		p.over = true
		m.fail(err)
	case m.state == joining:
		// Nothing that a dead process has left behind lasts that long.
		if errors.Is(err, errUnloadable) || now.Sub(p.since) > 2*m.options.Membership.Timeout {
			m.fail(err)
		}
	// Most pass within a moment, such as that a node which has just come is not heard yet.
	case !p.logged && now.Sub(p.since) > 5*m.membership.Interval():
		p.logged = true
		m.log.Warn("the node cannot take its full part in the world, and keeps trying", "error", err)
	}
}
