package region

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// region implements tickio.Region. A tick reads in this order: far.go takes what is due from afar,
// simulate.go runs the game, retry.go runs again what failed, commit.go settles each entity,
// dispatch.go sends what the entities produced, and publish.go takes in what the neighbours sent.
type region struct {
	*program
	rules     *world.Rules
	layout    grid.Layout
	block     grid.Block
	now       func() int64
	firstTick Tick

	// An entity outside territory is handed off. One inside interior is in no neighbour's halo.
	territory     handoff.Territory
	interior      geom.Box
	neighbours    []neighbour
	largestRadius float64
	// lastAvatarStep is nil if no phase has work for avatars.
	lastAvatarStep *step

	frame *frame.Frame
	tick  Tick
	ctx   Ctx
	// nobody is the draft of code that runs without an entity.
	nobody world.Draft
	// phase is the game code that runs, or ran last.
	phase    tickio.Phase
	activity tickio.Activity
	// loggingOut is set from a call of logOut until its caller has returned.
	loggingOut bool
	// failedToLeave has the avatars whose Leave hook has panicked in finishLogout on this tick.
	failedToLeave map[ID]bool

	// inbox and dead hold the events for the next tick, and then those of the current one.
	inbox, dead []world.Event
	// published is a ring of the last 2*FarTicks far-log entries, which await their receipts.
	published []*border.Far
	ledger    tickio.Ledger
	held      held
	// running is nil except in a recordRunner.
	running   *runningRecord
	stepsDone []string
	// sharedValues is tickio.Backlog.Shared. writesGlobals is set in the globals' home.
	sharedValues  []world.Event
	writesGlobals bool
	// warned tells by kind whether a long step has been reported.
	warned [256]bool

	vision *vision

	workspace
	output tickio.Output
}

// neighbour is a region that batches are exchanged with.
type neighbour struct {
	index int
	block grid.Block
	halo  geom.Box
	// batches alternate by tick, since the neighbour reads one while the next is written.
	batches [2]border.Batch
}

// workspace is what builds up during a tick. Its memory is reused.
type workspace struct {
	inputs     []tickio.PlayerInput
	quarantine []tickio.QuarantineOrder
	// What game code has produced. It is held until the tick's end, so a fault can undo it.
	nearEvents, farEvents []output[world.Event]
	multicasts            []output[world.Notice]
	tells                 []output[tickio.Tell]
	spawns                []output[spawn]
	// faulted are the authors whose outputs are yet to be withheld.
	faulted  map[ID]bool
	failed   []failure
	retrying bool
	// newcomers are for the next frame, and shared has the ids of the region's own among them.
	newcomers []world.Row
	shared    map[ID]bool
	// tellers have told others something, and map to whether they have multicast reliably too.
	tellers map[ID]bool
	// moving are those on their way to another space, and departures the avatars that leave with a move.
	moving     map[frame.Handle]moving
	departures map[ID]*departure
	// taken tells for each event of the inbox whether a handler had it.
	taken   []bool
	far     border.Far
	notices []world.Notice
	// arenas back payloads and transferred rows. They alternate as the batches do.
	arenas [2][]byte
	// edits are the components that entities have edited, and views those that the running code has read,
	// if that is checked.
	edits []edit
	views []view
	// The rest is scratch memory.
	packed, encoded []byte
	buffers         world.Buffers
}

// author is who produced something, and where they stood when the tick began.
type author struct {
	id ID
	at Vec3
}

type output[T any] struct {
	by    author
	value T
}

// NewRegion implements tickio.Program.
func (p *program) NewRegion(layout grid.Layout, index int, first Tick, now func() int64) tickio.Region {
	rules, block := &p.rules, layout.Blocks[index]
	r := &region{
		program: p, rules: rules, block: block, now: now, firstTick: first, held: held{rules: rules},
		territory: handoff.NewTerritory(rules.Grid.Box(block.Rect), rules.Margin),
		interior:  rules.Grid.Box(block.Rect).Grow(-rules.Halo() - 1),
		frame:     frame.New(rules, first-1),
		vision:    newVision(rules),
		nobody:    make(world.Draft, rules.Avatar.DraftSize),
		published: make([]*border.Far, 2*rules.FarTicks),
	}
	for _, kind := range rules.Kinds {
		r.largestRadius = max(r.largestRadius, kind.Radius)
	}
	for _, phase := range p.phases {
		for i := range phase.steps {
			if phase.steps[i].kind == rules.Avatar {
				r.lastAvatarStep = &phase.steps[i]
			}
		}
	}
	r.ctx = Ctx{region: r, random: rand.New(entropy{&r.ctx})}
	r.faulted, r.tellers, r.shared = map[ID]bool{}, map[ID]bool{}, map[ID]bool{}
	r.startShared()
	r.Rewire(layout, index)
	r.output.PhaseNanos = make([]int64, len(rules.Phases))
	return r
}

// Neighbours implements tickio.Region.
func (r *region) Neighbours() []int {
	indexes := make([]int, len(r.neighbours))
	for i := range r.neighbours {
		indexes[i] = r.neighbours[i].index
	}
	return indexes
}

// Frame implements tickio.Region.
func (r *region) Frame() *frame.Frame { return r.frame }

// Activity implements tickio.Region.
func (r *region) Activity() *tickio.Activity { return &r.activity }

// Backlog implements tickio.Region.
func (r *region) Backlog() tickio.Backlog {
	return tickio.Backlog{
		Held: r.held.events, HeldSummary: r.held.summary, Outgoing: r.held.outgoing, Shared: r.sharedValues, GlobalsHash: r.globalsHash(),
		Events: r.inbox, DeadLetters: r.dead, Published: r.published, Ledger: r.ledger, Steps: r.stepsDone,
	}
}

// keep returns a copy of data that lasts until the end of the next tick.
func (r *region) keep(data []byte) []byte {
	arena := &r.arenas[r.tick%2]
	start := len(*arena)
	*arena = append(*arena, data...)
	end := len(*arena)
	*arena = append(*arena, make([]byte, -end&7)...) // rows must start on a multiple of 8
	return (*arena)[start:end:end]
}

func (r *region) keepRow(row world.Row) world.Row { return world.RowAt(r.keep(row.Bytes()), row.Extra) }

// nearby calls visit with the batch of each neighbour whose halo holds pos.
func (r *region) nearby(pos Vec3, visit func(*neighbour, *border.Batch)) {
	if r.interior.Covers(pos) {
		return
	}
	for i := range r.neighbours {
		if n := &r.neighbours[i]; n.halo.Covers(pos) {
			visit(n, r.output.Batches[i])
		}
	}
}
