package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// entityHandoffs is how many of its handoffs come with an entity.
const entityHandoffs = 10

// lookupTime bounds the search for a player, so that an id is still found while the store is away.
const lookupTime = 2 * time.Second

// meanings returns the entities that a person may mean, or zero. A player's name can look like an id.
func (e *Generation) meanings(ctx context.Context, idOrName string) (id, avatar world.ID) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	_ = id.UnmarshalText([]byte(idOrName)) // which leaves it zero if that is no id
	if found, ok := e.Avatar(ctx, idOrName); ok {
		avatar = found
	}
	return id, avatar
}

func known(ids ...world.ID) []world.ID {
	return slices.DeleteFunc(ids, func(id world.ID) bool { return id == 0 })
}

// sighting is what one region knows of an entity. It shares no memory with the region.
type sighting struct {
	Entity world.ID
	Block  grid.Block
	Tick   world.Tick
	// Row is set if the region owns the entity, or has teleported it, to land on Arrives. It is from AppendRow.
	Row     []byte
	Arrives world.Tick
	Ghost   bool
	// Player is set for an avatar. Only its own node is sure to know its name, or those of the viewers.
	Player  string
	Viewers []adminapi.Player
}

// sight returns a sighting for each of the entities that the region knows anything of.
func sight(ids []world.ID, runner *engine.Runner) (sightings []sighting) {
	f := runner.Region().Frame()
	for _, id := range ids {
		s := sighting{Entity: id, Block: runner.Block(), Tick: f.Tick, Player: runner.PlayerName(id)}
		for _, viewer := range runner.Viewers(id) {
			s.Viewers = append(s.Viewers, adminapi.Player{ID: viewer, Name: runner.PlayerName(viewer)})
		}
		if h := f.Find(id); h != 0 && f.Owns(h) {
			s.Row = f.Rules().AppendRow(nil, f.Row(h))
		} else {
			s.Ghost = h != 0
		}
		for _, far := range runner.Region().Backlog().Published {
			if !audit.UnderWay(far, f.Tick, f.Rules()) {
				continue
			}
			for _, traveller := range far.Travellers {
				if traveller.Row.Head().ID == id {
					s.Row, s.Arrives = f.Rules().AppendRow(nil, traveller.Row), far.Tick+f.Rules().FarTicks
				}
			}
		}
		if s.Row != nil || s.Ghost || len(s.Viewers) > 0 {
			sightings = append(sightings, s)
		}
	}
	return sightings
}

func joinSightings(_ context.Context, _ []world.ID, byRunner [][]sighting) ([]sighting, error) {
	return slices.Concat(byRunner...), nil
}

func (e *Generation) entity(r *http.Request) (adminapi.Entity, error) {
	name := r.URL.Query().Get("id")
	if name == "" {
		return adminapi.Entity{}, refuse(http.StatusBadRequest, "no entity was named; give an id or a player's name")
	}
	literal, avatar := e.meanings(r.Context(), name)
	ids := known(literal, avatar)
	byNode, err := barrier(r.Context(), e, e.sightings, ids)
	if err != nil {
		return adminapi.Entity{}, err
	}
	for _, id := range ids {
		sightings := slices.DeleteFunc(slices.Concat(byNode...), func(seen sighting) bool { return seen.Entity != id })
		if i := slices.IndexFunc(sightings, func(seen sighting) bool { return seen.Row != nil }); i >= 0 {
			reader := codec.NewReader(sightings[i].Row)
			row := e.Engine.Rules().ReadRow(&reader)
			if err := reader.Finish(); err != nil {
				return adminapi.Entity{}, err
			}
			found := e.describe(&sightings[i], row)
			e.nameOwner(r.Context(), found.BelongsTo)
			if e.addSurroundings(&found, sightings); id != avatar {
				found.Namesake = avatar
			}
			found.Handoffs, err = e.recent(r.Context(), filter{Entities: []world.ID{id}, Until: found.Tick}, entityHandoffs)
			return found, err
		}
	}
	return adminapi.Entity{}, refuse(http.StatusNotFound,
		"%q is not in the world; give an entity's id, which is 16 hexadecimal digits, or the name of a player who is logged in", name)
}

func (e *Generation) describe(seen *sighting, row world.Row) adminapi.Entity {
	rules, head := e.Engine.Rules(), row.Head()
	kind := rules.KindOf(row)
	found := adminapi.Entity{
		ID: head.ID, Kind: kind.Name, Space: e.space(), Tick: seen.Tick, Node: e.Endpoint.Name(seen.Block.Node), Epoch: row.Meta().Epoch,
		Body: adminapi.Body{
			Pos: [3]float64{head.Pos.X, head.Pos.Y, head.Pos.Z}, Vel: [3]float64{head.Vel.X, head.Vel.Y, head.Vel.Z}, Yaw: head.Yaw,
		},
		GameData: adminapi.GameDataOf(kind, row, seen.Tick), Asleep: head.Sleep.Asleep(),
	}
	if head.IsAvatar() {
		found.Player = cmp.Or(seen.Player, e.PlayerName(head.ID))
	} else if head.Owner != 0 {
		found.BelongsTo = &adminapi.Player{ID: head.Owner, Name: e.PlayerName(head.Owner)}
	}
	if seen.Arrives == 0 {
		found.Owner = new(seen.Block.ID)
		return found
	}
	layout := e.Engine.Layout()
	to := layout.Blocks[layout.IndexOf(rules.Grid.CellOf(head.Pos))].ID
	found.Transit = &adminapi.Transit{From: seen.Block.ID, To: to, Arrives: seen.Arrives}
	if seen.Block.Vacant() { // the region that sent it is gone
		found.Transit.From = to
	}
	return found
}

// nameOwner asks the store for a name that this node does not know. owner may be nil, and keeps no name if that fails.
func (e *Generation) nameOwner(ctx context.Context, owner *adminapi.Player) {
	if owner != nil && owner.Name == "" && e.Accounts != nil {
		ctx, cancel := context.WithTimeout(ctx, lookupTime)
		defer cancel()
		names, _ := (&account.Registry{Store: e.Accounts}).Names(ctx, []world.ID{owner.ID})
		owner.Name = names[owner.ID]
	}
}

func (e *Generation) addSurroundings(found *adminapi.Entity, sightings []sighting) {
	found.Ghosts, found.Viewers = []grid.RegionID{}, []adminapi.Player{}
	for _, seen := range sightings {
		if seen.Ghost {
			found.Ghosts = append(found.Ghosts, seen.Block.ID)
		}
		found.Viewers = append(found.Viewers, seen.Viewers...)
	}
	slices.Sort(found.Ghosts)
	slices.SortFunc(found.Viewers, func(a, b adminapi.Player) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
}
