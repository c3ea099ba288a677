package admin

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// entityHandoffs is how many of its handoffs come with an entity.
const entityHandoffs = 10

// meanings returns the entities that a person may mean. A player's name can look like an id.
func meanings(idOrName string) []world.ID {
	var id world.ID
	if id.UnmarshalText([]byte(idOrName)) == nil && id != 0 {
		return []world.ID{id, ident.OfPlayer(idOrName)}
	}
	return []world.ID{ident.OfPlayer(idOrName)}
}

// sighting is what one region knows of an entity. It shares no memory with the region.
type sighting struct {
	region space.RegionID
	tick   world.Tick
	// row is set if the region owns the entity, or has sent it on a journey that ends on arrives.
	row     world.Row
	arrives world.Tick
	ghost   bool
	viewers []world.ID
}

func sight(station *mesh.Station, id world.ID) sighting {
	f := station.Region().Frame()
	s := sighting{region: station.Block().ID, tick: f.Tick, viewers: station.Viewers(id)}
	if h := f.Find(id); h != 0 && f.Owns(h) {
		s.row = bytes.Clone(f.Row(h))
	} else {
		s.ghost = h != 0
	}
	for _, far := range station.Region().Backlog().Posted {
		if !audit.UnderWay(far, f.Tick, f.Rules()) {
			continue
		}
		for _, traveller := range far.Travellers {
			if traveller.Row.Head().ID == id {
				s.row, s.arrives = bytes.Clone(traveller.Row), far.Tick+f.Rules().FarTicks
			}
		}
	}
	return s
}

func (s *Era) entity(r *http.Request) (adminapi.Entity, error) {
	name := r.URL.Query().Get("id")
	if name == "" {
		return adminapi.Entity{}, refuse(http.StatusBadRequest, "no entity was named; give an id or a player's name")
	}
	for _, id := range meanings(name) {
		sightings, err := gather(r.Context(), s.Mesh, func(station *mesh.Station) sighting { return sight(station, id) })
		if err != nil {
			return adminapi.Entity{}, err
		}
		if i := slices.IndexFunc(sightings, func(seen sighting) bool { return seen.row != nil }); i >= 0 {
			e := s.describe(&sightings[i])
			s.addSurroundings(&e, sightings)
			return e, nil
		}
	}
	return adminapi.Entity{}, refuse(http.StatusNotFound,
		"%q is not in the world; give an entity's id, which is 16 hexadecimal digits, or the name of a player who is logged in", name)
}

func (s *Era) describe(seen *sighting) adminapi.Entity {
	rules, head := s.Mesh.Rules(), seen.row.Head()
	kind := rules.KindOf(seen.row)
	e := adminapi.Entity{
		ID: head.ID, Kind: kind.Name, Tick: seen.tick, Node: s.Node, Epoch: seen.row.Trail().Epoch,
		Body: adminapi.Body{
			Pos: [3]float64{head.Pos.X, head.Pos.Y, head.Pos.Z}, Vel: [3]float64{head.Vel.X, head.Vel.Y, head.Vel.Z}, Yaw: head.Yaw,
		},
		Fields: []adminapi.Field{},
	}
	e.State, _ = kind.State.Value(seen.row.State(), seen.tick).(map[string]any)
	for _, field := range kind.State.Fields {
		e.Fields = append(e.Fields, adminapi.Field{Field: field, IsSaved: field.Saved})
	}
	if head.IsAvatar() {
		e.Player = s.PlayerName(head.ID)
	} else if head.Owner != 0 {
		e.BelongsTo = &adminapi.Player{ID: head.Owner, Name: s.PlayerName(head.Owner)}
	}
	if seen.arrives == 0 {
		e.Owner = new(seen.region)
	} else {
		layout := s.Mesh.Layout()
		to := layout.Blocks[layout.IndexOf(rules.Grid.CellOf(head.Pos))].ID
		e.Transit = &adminapi.Transit{From: seen.region, To: to, Arrives: seen.arrives}
	}
	return e
}

func (s *Era) addSurroundings(e *adminapi.Entity, sightings []sighting) {
	e.Ghosts, e.Viewers = []space.RegionID{}, []adminapi.Player{}
	for _, seen := range sightings {
		if seen.ghost {
			e.Ghosts = append(e.Ghosts, seen.region)
		}
		for _, viewer := range seen.viewers {
			e.Viewers = append(e.Viewers, adminapi.Player{ID: viewer, Name: s.PlayerName(viewer)})
		}
	}
	slices.SortFunc(e.Viewers, func(a, b adminapi.Player) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	e.Handoffs, _ = s.Monitor.history.recent(func(h *adminapi.Handoff) bool { return h.Entity == e.ID && h.Tick <= e.Tick }, entityHandoffs)
}
