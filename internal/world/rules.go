// Package world is the vocabulary that regions, replication and the tools share: the rules of a
// world, the bytes of an entity, and the messages between entities.
package world

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

type (
	// ID names an entity.
	ID = ident.ID
	// Tick counts simulation steps.
	Tick = ident.Tick
)

// Settings are what the operator decides about a world.
type Settings struct {
	Seed   uint64
	Period time.Duration
	Grid   grid.Grid
	// SpawnKey is set by a server once it has its secrets, before it makes a region.
	SpawnKey ident.Key
	// Margin is how far past a border an entity walks before it is handed off.
	Margin float64
	// FarTicks is the delay of the far path, and so the most that two regions can drift apart.
	FarTicks Tick

	ViewDistance float64
	LeaveFactor  float64
	// Sphere measures range in three dimensions. Otherwise range is a cylinder that reaches
	// ViewHeight up and down, or without limit if that is zero.
	Sphere     bool
	ViewHeight float64
	MaxVisible int

	// Tolerance is how far a client's extrapolation may be off before motion is sent.
	Tolerance         float64
	SnapshotEvery     int
	MaxBytesPerSecond int

	// SaveEvery is how often each character is saved. Zero means only when it leaves.
	SaveEvery time.Duration `json:"-"`

	// Scenario is set when a tool, not the game's own configuration, decides the population.
	Scenario *Scenario
	// CheckViews makes writing through a component's read-only view a fault. It costs a pass over the
	// value for each read, so only tests and the simulator set it.
	CheckViews bool `json:"-"`
	// Extend, if set, lets the simulator add declarations of its own after the game's. It gets the
	// *region.Game, and the avatars' kind as a *region.Kind[struct{}].
	Extend func(game, avatars any) `json:"-"`
}

// Scenario is the population that a simulation or benchmark asks of a game.
type Scenario struct {
	// Monsters is how many entities the game should create that no player controls.
	// With none, players only walk.
	Monsters int
	// Sites are where the players are. Monsters belong within SiteRadius of them.
	Sites      []geom.Vec3
	SiteRadius float64
}

// Ticks returns how many ticks it takes for d to pass, to the nearest.
func (s *Settings) Ticks(d time.Duration) int { return int(math.Round(float64(d) / float64(s.Period))) }

// Rules are the settings together with what the game declares.
// They are immutable once compiled, and any goroutine may read them.
type Rules struct {
	Settings
	Game string
	// Space is the one that these rules are for, and Life tells it from an earlier instance with that key.
	Space SpaceID
	Life  uint64
	// Spaces are all that the game has, the main one first.
	Spaces []*Space
	// Reach is how far game code can see, and MaxStep the longest move that is no teleport.
	Reach, MaxStep float64
	// MaxRewind is how many ticks of past positions a query may go back.
	MaxRewind int
	// Phases names what is timed in a tick, in order.
	Phases []string

	Kinds  []*Kind
	Avatar *Kind
	// Travelling are the kinds whose entities go with their owner to another space.
	Travelling []*Kind
	// Start returns where a new character begins.
	Start func(name string) geom.Vec3
	// OnLogin may be nil. Stays is set if the game may keep an avatar after a logout.
	OnLogin LoginHook
	Stays   bool

	Inputs, Events, Notices []*Message
	Services                []*Service
	Commands                []*Command
	// LoginEvent is the type of event that has RoleLogin.
	LoginEvent uint16
	// FirstSpawnEvent begins the types of RoleSpawn, of which there is one for each kind.
	FirstSpawnEvent uint16
	// ClockEvent is the one that has RoleClock.
	ClockEvent uint16
	Globals    []*Global
	// Mail is nil in a game that needs none.
	Mail *MailRules
	// Terrain has the static obstacles. It is nil if the game has neither those nor buildings.
	Terrain *terrain.Map
	// Overhang is the width of the largest building or tile.
	Overhang float64
	// LargestTile is the largest Tile of any kind.
	LargestTile float64
	// Shared is the static data that clients receive at login.
	Shared map[string]json.RawMessage

	// Lists are what fields with the tag list= index, by name.
	Lists map[string]*List
	// DroppedKinds and DroppedEvents are those of earlier builds whose stored data may go.
	DroppedKinds, DroppedEvents []string
	// Steps names the code that runs once on each world, in the order of its declaration.
	Steps []string
}

// Changes are what a game declares about the earlier builds of a kind or an event.
type Changes struct {
	// Was has its earlier names, and Dropped the paths of the fields whose stored data may go.
	Was, Dropped []string
	// Migrations bring stored values up to date. A value's version is how many it has been through.
	Migrations []Migration
}

// Migration is one step from what an earlier build stored towards what the game now has.
type Migration struct {
	// Old and New are structs of the stored fields that it takes and gives, and Convert goes from a
	// packed value of one to the other.
	Old, New *schema.Type
	Convert  func(old []byte) ([]byte, error) `json:"-"`
	// Edit is set in place of those for one that edits the stored fields itself.
	Edit func(fields map[string]any) error `json:"-"`
}

// MigrationTypes returns the Old and New of each migration that has them.
func (c *Changes) MigrationTypes() (types []*schema.Type) {
	for _, m := range c.Migrations {
		if m.Edit == nil {
			types = append(types, m.Old, m.New)
		}
	}
	return types
}

// List is one of the game's own lists, such as its types of monster.
type List struct {
	Entries []string
	// Index finds an entry by its name, or by that of one which it has replaced.
	Index map[string]int
}

// Message is a declared input, event or notice. Its index in its list names it on the wire.
type Message struct {
	Name     string
	Type     *schema.Type
	Reliable bool
	// Role is that of an event. Of is then the index of its service, command or global, if it has one.
	Role Role
	Of   int
	Changes
}

// InputLimit returns the most bytes that a value of an input may take.
func (m *Message) InputLimit() int {
	if m.Reliable {
		return MaxRequestBytes
	}
	return MaxInputBytes
}

// Service is something outside the world that game code can call.
type Service struct {
	Name string
	// Serve answers a request with the payload of an event of type Reply. It may block, and is
	// called off the tick, concurrently. If it fails, the payload already says so.
	Serve func(ctx context.Context, request []byte) (payload []byte, err error)
	// Refuse returns the payload that reports an error in place of an answer.
	Refuse func(err error) []byte
	// Request and Reply are its types of event.
	Request, Reply uint16
	// ShortReply is the type of its replies in a recording of format 1, where an error is a text of fixed size.
	ShortReply *schema.Type
}

// NewAvatar returns the character of a player who has none yet.
func (r *Rules) NewAvatar(name string) Row {
	id := ident.OfPlayer(name)
	return r.Avatar.NewRow(id, id, geom.Body{Pos: r.Start(name)})
}

// StepsBeyond returns the named steps that are not among done.
func (r *Rules) StepsBeyond(done []string) []string {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(name string) bool { return slices.Contains(done, name) })
}

// LeaveDistance returns the farthest that any entity stays in view without reports.
func (r *Rules) LeaveDistance() float64 {
	farthest := r.ViewDistance
	for _, kind := range r.Kinds {
		farthest = max(farthest, kind.ViewDistance)
	}
	return farthest * r.LeaveFactor
}

// Halo returns how far beyond its block a region keeps ghosts. Its own entities stand up to
// Margin outside the block. Each sees as far as the view or the reach, is seen by viewpoints, and a near event must
// still find its target after both ends have taken a step. A building can reach into all that from outside.
func (r *Rules) Halo() float64 {
	return r.Margin + max(r.LeaveDistance(), r.Reach, r.LongestSight()) + 2*r.MaxStep + r.Overhang + 1
}

// NeighbourDistance returns how close two blocks must be to exchange batches: an entity can be a
// step beyond the margin when its old owner ghosts it for the last time, and begin its life elsewhere in
// the largest tile.
func (r *Rules) NeighbourDistance() float64 { return r.Halo() + r.Margin + r.MaxStep + r.LargestTile/2 }

// InRange reports whether an entity of a kind at target is within the range of a viewer, once that
// range is multiplied by factor and widened by slack.
func (r *Rules) InRange(viewer, target geom.Vec3, kind *Kind, factor, slack float64) bool {
	apart, limit := target.Sub(viewer), kind.ViewDistance*factor+slack
	if r.Sphere {
		return apart.Dot(apart) <= limit*limit
	}
	return apart.X*apart.X+apart.Y*apart.Y <= limit*limit &&
		(r.ViewHeight == 0 || math.Abs(apart.Z) <= r.ViewHeight*factor+slack)
}
