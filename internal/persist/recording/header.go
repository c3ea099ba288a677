package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Header is what it takes to compile the recorded game again. It is a plain value.
type Header struct {
	Game     string         `json:"game"`
	Settings world.Settings `json:"settings"`
	// Config is the [game] section without its secrets, as from config.ExportGame.
	Config map[string]string `json:"config"`
	Schema []Declaration     `json:"schema"`
}

// Declaration is the fingerprint of one kind, input or event. It is a plain value.
type Declaration struct {
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
}

func fingerprint(t *schema.Type) string {
	description, _ := json.Marshal(t) // a type holds nothing that JSON cannot
	return fmt.Sprintf("%016x", xxhash.Sum64(description))
}

// isShortReply reports whether it declares a service's replies as format 1 has them.
func (d Declaration) isShortReply(rules *world.Rules) bool {
	return slices.ContainsFunc(rules.Services, func(s *world.Service) bool {
		return d == Declaration{"event " + rules.Events[s.Reply].Name, fingerprint(s.ShortReply)}
	})
}

func declarations(rules *world.Rules) []Declaration {
	var all []Declaration
	add := func(what, name string, t *schema.Type) {
		all = append(all, Declaration{what + " " + name, fingerprint(t)})
	}
	for _, kind := range rules.Kinds {
		add("kind", kind.Name, kind.Whole)
	}
	for _, input := range rules.Inputs {
		add("input", input.Name, input.Type)
	}
	for _, event := range rules.Events {
		if !slices.Contains(innerRoles, event.Role) {
			add("event", event.Name, event.Type)
		}
	}
	return all
}

// CheckGame reports that the recording is of another game than the named one.
func (h *Header) CheckGame(name string) error {
	if h.Game != name {
		return fmt.Errorf("it is of the game %q, not %q: replay it with that game's program", h.Game, name)
	}
	return nil
}

// CheckSchema names the first declaration in which rules differ from those that were recorded.
func (h *Header) CheckSchema(rules *world.Rules) error {
	now := declarations(rules)
	for i := range max(len(now), len(h.Schema)) {
		var change string
		switch {
		case i >= len(now):
			change = fmt.Sprintf("%q is gone", h.Schema[i].Name)
		case i >= len(h.Schema):
			change = fmt.Sprintf("%q is new", now[i].Name)
		case now[i].Name != h.Schema[i].Name:
			change = fmt.Sprintf("%q is declared where %q was", now[i].Name, h.Schema[i].Name)
		case now[i] != h.Schema[i] && !h.Schema[i].isShortReply(rules):
			change = fmt.Sprintf("%q has other fields", now[i].Name)
		default:
			continue
		}
		return fmt.Errorf("the game's schema has changed (%s): replay it with the build that recorded it", change)
	}
	return nil
}

func decodeHeader(data []byte) (*Header, error) {
	h := new(Header)
	if err := json.Unmarshal(data, h); err != nil {
		return nil, err
	}
	s, worldGrid := &h.Settings, &h.Settings.Grid
	low, high := worldGrid.CellOf(worldGrid.Bounds.Min), worldGrid.CellOf(worldGrid.Bounds.Max)
	cells := grid.Rect{MinX: low.X, MinY: low.Y, MaxX: high.X + 1, MaxY: high.Y + 1}
	if s.Period <= 0 || s.FarTicks < 2 || s.FarTicks > 64 || s.SnapshotEvery < 1 ||
		worldGrid.CellSize <= 0 || worldGrid.CellHeight <= 0 || worldGrid.Cells != cells {
		return nil, errors.New("its settings are those of no world")
	}
	return h, nil
}

// innerRoles are those of the events that never come from outside.
var innerRoles = []world.Role{world.RoleRequest, world.RoleLogin, world.RoleSpawn, world.RoleClock}
