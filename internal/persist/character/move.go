package character

import (
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

// storedMove is a world.Move in a record. Unless it is a logout, the record has all of the avatar's fields.
type storedMove struct {
	From   string         `json:"from"`
	To     string         `json:"to"`
	Logout bool           `json:"logout,omitempty"`
	Owned  []storedEntity `json:"owned,omitempty"`
}

type storedEntity struct {
	ID      world.ID            `json:"id"`
	Kind    string              `json:"kind"`
	Version int                 `json:"version"`
	Yaw     float64             `json:"yaw"`
	Fields  map[string]any      `json:"fields"`
	Orders  map[string][]string `json:"orders,omitempty"`
}

// keepsAll reports whether the avatar keeps the fields that are not saved.
func (m *storedMove) keepsAll() bool { return m != nil && !m.Logout }

func storeMove(rules *world.Rules, move *world.Move, tick world.Tick) (*storedMove, error) {
	m := &storedMove{From: move.From.String(), To: move.To.String(), Logout: move.Logout}
	for _, row := range move.Owned {
		head, kind := row.Head(), rules.KindOf(row)
		data := kind.Pack(nil, row)
		if err := kind.Whole.Check(data); err != nil {
			return nil, fmt.Errorf("its %s %s: %w", kind.Name, head.ID, err)
		}
		m.Owned = append(m.Owned, storedEntity{
			head.ID, kind.Name, len(kind.Migrations), head.Yaw, patch.Fields(kind.Whole, data, tick, rules.Lists), kind.Orders,
		})
	}
	return m, nil
}

// load takes the tick length and the report of dropped data from source.
func (m *storedMove) load(rules *world.Rules, owner world.ID, source patch.Source) (*world.Move, error) {
	move := &world.Move{From: world.ParseSpaceID(m.From), To: world.ParseSpaceID(m.To), Logout: m.Logout}
	for _, e := range m.Owned {
		i := slices.IndexFunc(rules.Kinds, func(k *world.Kind) bool { return k.Name == e.Kind || slices.Contains(k.Was, e.Kind) })
		switch {
		case e.ID == 0 || e.ID == owner || e.Fields == nil || !schema.InRange(e.Yaw) || i >= 0 && rules.Kinds[i] == rules.Avatar:
			return nil, fmt.Errorf("its %s %s is damaged", e.Kind, e.ID)
		case i < 0 && !slices.Contains(rules.DroppedKinds, e.Kind):
			return nil, patch.Refusef("it has an entity of the kind %q with it, which this build lacks: "+
				"if that was renamed, call Was(%[1]q) on the new kind; if it is to go, call g.DropKind(%[1]q)", e.Kind)
		case i < 0:
			if source.Dropped != nil {
				source.Dropped(e.Kind)
			}
			continue
		}
		kind := rules.Kinds[i]
		source.Version, source.Orders = e.Version, e.Orders
		data, err := patch.ForKind(rules, kind).Load(e.Fields, source)
		if err != nil {
			return nil, fmt.Errorf("its %s: %w", kind.Name, err)
		}
		row := kind.NewRow(e.ID, owner, geom.Body{Yaw: e.Yaw})
		kind.Unpack(&row, data)
		move.Owned = append(move.Owned, row)
	}
	return move, nil
}
