package region

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Space is a map with its own bounds, terrain, shared data, entities and clock. The kinds, phases and messages of a
// game are the same in all of its spaces. The declaring methods belong in the define function; Instance,
// Name and Bounds may also be called from game code.
type Space struct {
	game  *Game
	space *world.Space
	// shared is what the space adds to the game's shared data, until the game is compiled.
	shared map[string]json.RawMessage
	starts []func(c *Ctx)
	once   map[string]func(c *Ctx)
}

// SpaceOptions describe a space. The zero value is one map of the main space's size. They are a plain value.
type SpaceOptions struct {
	// Size is the width, and Depth the extent along Y, both centred on the origin. Without a Depth the space is
	// square, and without a Size it has the main space's width, depth and height.
	Size, Depth float64
	// Height is zero for a flat space.
	Height float64
	// Instanced makes one copy of the space for each key, on first use. A copy runs on one core.
	Instanced bool
	// Linger is how long an instance outlasts its last player. Zero is a minute.
	Linger time.Duration
}

const (
	defaultLinger = time.Minute
	// maxSpaceCells is how many cells a side of a space may have, which is what a cell's key can hold.
	maxSpaceCells = 1_000_000
)

// spaceName is what fits a store's key, a URL and a metric's label.
var spaceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// Space declares a space besides the main one. Players get there by [Ctx.TeleportTo].
func (g *Game) Space(name string, options SpaceOptions) *Space {
	if !spaceName.MatchString(name) {
		g.failf("a space is named %q: use up to 64 letters, digits, - and _, such as \"crypt\"", name)
	}
	if options.Linger < 0 || options.Linger > 0 && !options.Instanced {
		g.failf("space %q: Linger is %v: only an instanced space has one, and it cannot be negative", name, options.Linger)
	}
	space := world.Space{Name: name, Instanced: options.Instanced}
	if options.Instanced {
		space.Linger = cmp.Or(options.Linger, defaultLinger)
	}
	return g.addSpace(space, options)
}

// Main returns the space that every game has, in which new characters start. Its name is "world", and the
// configuration gives its size.
func (g *Game) Main() *Space { return g.program.spaces[0] }

// addSpace takes only the extent from options.
func (g *Game) addSpace(space world.Space, options SpaceOptions) *Space {
	p := g.program
	var taken []string
	for _, other := range p.rules.Spaces {
		taken = append(taken, other.Name)
	}
	g.checkName("space", space.Name, taken)
	space.Grid = g.gridOf(space.Name, options)
	s := &Space{game: g, space: &space, shared: map[string]json.RawMessage{}, once: map[string]func(*Ctx){}}
	p.spaces, p.rules.Spaces = append(p.spaces, s), append(p.rules.Spaces, s.space)
	return s
}

func (g *Game) gridOf(name string, options SpaceOptions) grid.Grid {
	main, size := g.program.rules.Grid, Vec3{X: options.Size, Y: cmp.Or(options.Depth, options.Size), Z: options.Height}
	switch {
	case size == Vec3{}:
	case !inRange(size) || size.X <= 0 || size.Y <= 0 || size.Z < 0:
		g.failf("space %q has the size %v: Size must be above 0, Depth and Height at least 0, and each at most %g", name, size, schema.Limit)
	case max(size.X/main.CellSize, size.Y/main.CellSize, size.Z/main.CellHeight) > maxSpaceCells:
		g.failf("space %q is more than 1,000,000 cells across: make it smaller, or raise world.cell_size", name)
	default:
		return grid.NewGrid(size.X, size.Y, size.Z, main.CellSize, main.CellHeight)
	}
	return main
}

// Name returns the name that the space was declared with.
func (s *Space) Name() string { return s.space.Name }

// Bounds returns the box that holds every position in the space.
func (s *Space) Bounds() geom.Box { return s.space.Grid.Bounds }

// OnStart is [Game.OnStart] for this space. For an instanced one it runs in each new instance.
func (s *Space) OnStart(start func(c *Ctx)) { s.starts = append(s.starts, start) }

// Share is [Game.Share] for the clients in this space, who get it as they enter. It replaces what the game
// shares under that name.
func (s *Space) Share(name string, value any) { s.game.share(s.shared, name, value) }

// Exit says where a player arrives who logs in when the instance that they were in is gone. Without it they
// arrive in the main space, where a new character would.
func (s *Space) Exit(to *Space, pos Vec3) {
	switch {
	case !s.space.Instanced:
		s.game.failf("space %q has an Exit, which only an instanced space needs: remove it", s.Name())
	case to == nil || to.space.Instanced:
		s.game.failf("the Exit of space %q must lead to a space that is not instanced, such as g.Main()", s.Name())
	case !inRange(pos) || to.Bounds().Clamp(pos) != pos:
		s.game.failf("the Exit of space %q is at %v, outside space %q: move it inside %v", s.Name(), pos, to.Name(), to.Bounds())
	default:
		s.space.ExitTo, s.space.ExitAt = to.Name(), pos
	}
}

// Instance returns the copy of an instanced space that has a key, such as a party's. A key is 1 to 128 bytes of
// printable text.
func (s *Space) Instance(key string) Location { return Location{Space: s.Name(), Instance: key} }

// Location names a space, or an instance of one. It is game data, so it can be saved and sent.
type Location struct {
	Space string `mesh:"max=64"`
	// Instance is the key of an instance, and otherwise empty.
	Instance string `mesh:"max=128"`
}

// Is reports whether the location is that space, or an instance of it.
func (l Location) Is(space *Space) bool { return l.Space == space.Name() }

// String returns "NAME" or "NAME/KEY".
func (l Location) String() string { return l.id().String() }

func (l Location) id() world.SpaceID { return world.SpaceID{Name: l.Space, Instance: l.Instance} }

func locationOf(id world.SpaceID) Location { return Location{Space: id.Name, Instance: id.Instance} }

// Destination is a *Space that is not instanced, or a Location.
type Destination interface{ id() world.SpaceID }

func (s *Space) id() world.SpaceID { return world.SpaceID{Name: s.Name()} }

// Location returns where the running code is.
func (c *Ctx) Location() Location { return locationOf(c.region.rules.Space) }

// Bounds returns the box that holds every position in the space that the running code is in.
func (c *Ctx) Bounds() geom.Box { return c.region.rules.Grid.Bounds }

// finishSpaces comes after all declarations, and makes the program that of the main space.
func (g *Game) finishSpaces() {
	p := g.program
	for _, s := range p.spaces {
		s.space.Terrain = cmp.Or(s.space.Terrain, p.rules.Terrain) // which is an empty map if the game has buildings
		s.space.Shared = maps.Clone(p.rules.Shared)
		maps.Copy(s.space.Shared, s.shared)
	}
	if len(p.spaces) > 1 {
		p.moveOrders = NewEvent[moveOrder](g, world.MoveEvent)
	}
	p.enter(p.spaces[0], world.Main, 0)
}

// enter gives a program what differs from space to space.
func (p *program) enter(s *Space, id world.SpaceID, life uint64) {
	p.space, p.rules.Space, p.rules.Life = s, id, life
	p.rules.Grid, p.rules.Terrain, p.rules.Shared, p.rules.Steps = s.space.Grid, s.space.Terrain, s.space.Shared, s.space.Steps
}

// In implements tickio.Program.
func (p *program) In(id world.SpaceID, life uint64) (tickio.Program, error) {
	main := p.main
	if id == world.Main {
		return main, nil
	}
	if err := main.rules.CheckSpace(id); err != nil {
		return nil, fmt.Errorf("space %q: %w", id, err)
	}
	in := *main
	in.enter(main.spaces[slices.Index(main.rules.Spaces, main.rules.SpaceNamed(id.Name))], id, life)
	in.rules.Seed = ident.Mix(main.rules.Seed, xxhash.Sum64String(id.String()), life, 0)
	return &in, nil
}
