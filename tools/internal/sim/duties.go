package sim

import (
	"context"
	"slices"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/balance"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// checkpointTicks is how often the world is saved.
const checkpointTicks = 20

// duties is the state of what a server does beside ticking: checkpoints, admitting nodes and draining.
type duties struct {
	survey *ask.Survey[ask.None, share]
	// asked is the tick on which the last checkpoint was asked for. surveying is set until every
	// node has answered, and saving until the store has.
	asked             world.Tick
	surveying, saving bool
	// dismissed are the nodes that have asked this one to take them out of the layout.
	dismissed []space.NodeID
	// askedOf is the leader that this node has asked for that, and parting is set once it is out.
	askedOf space.NodeID
	parting bool
}

// share is one node's part of a checkpoint.
type share struct {
	Tick world.Tick
	Data []byte
}

func (t *part) defineCheckpoints() {
	t.asked = t.mesh.Tick() - checkpointTicks/2
	t.survey = ask.DefineSurvey(t.desk, "checkpoint",
		func(_ ask.None, s *mesh.Station) *checkpoint.Checkpoint {
			return checkpoint.Capture(s.Region(), t.mesh.Directory().Name)
		},
		func(_ context.Context, _ ask.None, regions []*checkpoint.Checkpoint) (share, error) {
			merged := checkpoint.Merge(regions)
			t.fleet.witness.captured(t, merged)
			t.fleet.trap.reached(duringCheckpoint, t.machine, nil)
			data, err := checkpoint.Encode(t.fleet.rules, merged)
			t.fleet.fail(err)
			return share{merged.State.Tick, data}, err
		})
}

func (t *part) doDuties() {
	if t.draining {
		t.depart()
	}
	if t.mesh.Layout().Leader() != t.mesh.Node() {
		return
	}
	if t.fleet.witness.awaits(t); !t.surveying && !t.saving && t.tick >= t.asked+checkpointTicks {
		t.asked, t.surveying = t.tick, true
		t.fleet.fail(t.survey.Start(false, t.save))
	}
	t.fleet.fail(t.plan())
}

func (t *part) save(answers []ask.Answer[share], err error) {
	if t.surveying = false; err != nil {
		return // a node has left meanwhile
	}
	var shares [][]byte
	for _, a := range answers {
		shares = append(shares, a.Value.Data)
	}
	f, tick, data := t.fleet, answers[0].Value.Tick, checkpoint.Join(shares)
	if f.forge != nil {
		data = f.forge(shares)
	}
	t.saving = true
	f.spawn(t.process, f.upTo(f.period), func(ctx context.Context) {
		f.witness.saves(t.era, tick, data)
		_ = t.saveCheckpoint(ctx, t.era.lease, tick, data) // there will be another
		t.saving = false
	})
}

// plan proposes the next layout, if there is a reason for one.
func (t *part) plan() error {
	e, f, old := t.era, t.fleet, t.mesh.Layout()
	h := e.shuffler
	if h.pending || old.Version < e.version || e.last == nil {
		return nil
	}
	nodes := slices.Clone(old.Nodes)
	for _, node := range t.dismissed {
		if i := slices.Index(nodes, node); i >= 0 && len(nodes) > 1 {
			nodes = slices.Delete(nodes, i, i+1)
		}
	}
	if t.dismissed = nil; !t.draining {
		nodes = append(nodes, t.node.Candidates()...)
	}
	switch {
	case !slices.Equal(nodes, old.Nodes):
		problem := balance.Problem{Layout: old, NextID: h.nextID, MinCells: 1, Halo: f.rules.Halo() / f.rules.Grid.CellSize}
		described := t.node.Nodes(nodes)
		for _, node := range described {
			problem.Cores += node.Cores
		}
		e.next, _ = balance.Place(problem, described, f.options.Rebalance)
	case f.options.Rebalance && h.ready(t.tick):
		e.next = h.next(old, e.last, &f.rules.Grid)
	default:
		return nil
	}
	return h.propose(e.simulation, t.mesh, e.next)
}

// depart takes the next step out of the cluster: its players go, then its regions, and then it
// makes sure that the others have read all that it sent.
func (t *part) depart() {
	f, self, layout := t.fleet, t.mesh.Node(), t.mesh.Layout()
	switch needs := t.mesh.Needs(); {
	case t.parting:
	case !slices.Contains(needs, self):
		t.parting = true
		t.askAll(func() { t.drained = true })
		t.soon(f.timeout, func() { t.drained = true })
	case !layout.Has(self):
	case len(needs) == 1:
		t.draining, t.askedOf, t.dismissed = false, 0, nil // a server would stop the world
	case !t.era.evict(t):
		t.draining = t.era.chooseHome() != nil // if all drain, one has to stay
	case t.askedOf != layout.Leader():
		if leader := t.era.parts[layout.Leader()]; leader != nil {
			t.askedOf = layout.Leader()
			t.write(leader, func() { leader.dismissed = append(leader.dismissed, self) })
			t.soon(f.timeout, func() { t.askedOf = 0 })
			f.trap.reached(duringDrain, t.machine, leader.machine)
		}
	}
}
