package node

import (
	"context"
	"log/slog"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Options are all that a node has of the outside. All are required.
type Options struct {
	Config config.Config
	Login  login.Settings
	// CallTimeout, unless it is zero, replaces outbox.DefaultTimeout.
	CallTimeout time.Duration
	// HostCarriesMail keeps the worlds from posting theirs. The simulator sets it.
	HostCarriesMail bool
	// RecordPatience and CountMail are the Patience and the Count of mail.Options, and may be zero.
	RecordPatience time.Duration
	CountMail      func(letters, runs, faults int)
	// Membership is completed by the node: it needs no Store, Host, Now, Random, Wake or Log.
	Membership membership.Options
	// Program is the game, for replays.
	Program tickio.Program
	// JournalBuffer is how much game time may wait for a store that is away.
	JournalBuffer time.Duration

	Loop    loop.Driver
	Store   store.Store
	Host    Host
	Metrics Metrics
	Log     *slog.Logger
}

// Metrics counts what a node does. Any goroutine may use it.
type Metrics interface {
	login.Metrics
	outbox.Metrics
	Recovered()
}

// Host is the process around a node. No method may block, and but for NewRuntime the loop calls them.
type Host interface {
	// NewRuntime makes the regions of a world. It adds its own settings and hooks to options.
	NewRuntime(w *World, options engine.Options) Runtime
	// Endpoint is where clients reach this node, and Advertise tells them where else they can go.
	Endpoint() protocol.Endpoint
	Advertise(others []protocol.Endpoint)
	// Joined is called when the node first ticks, and Stopped when it is done, with what went wrong.
	Joined()
	Stopped(err error)
}

// Runtime runs the regions of one world, and decides on their layout. The methods that take a
// context block, and are called off the loop.
type Runtime interface {
	login.Host
	Engine() *engine.Engine
	RPC() *rpc.Endpoint
	// Run sets the regions going. last is what they were made from, which may be empty.
	Run(last *checkpoint.Checkpoint)
	// Stop returns once they have all stopped on one tick, or wherever they are if the engine has
	// been abandoned. It may be called again, and without Run.
	Stop(ctx context.Context) error
	// Stuck returns why the world stands still, if game code on any node is the cause.
	Stuck() error

	// Reassign shares the regions among the nodes that edit returns, given those that tick now.
	Reassign(ctx context.Context, edit func(nodes []grid.NodeID) []grid.NodeID) error
	// Layout returns what a checkpoint keeps of the layout.
	Layout() checkpoint.Layout
	// Finish passes on what a node that has left the layout still has, such as the balancer's pins.
	Finish(ctx context.Context)
}
