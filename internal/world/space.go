package world

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// MainSpace is the name of the space that every game has. A game that declares no other runs in it alone.
const MainSpace = "world"

// Space is a map that a game declares. It is immutable once compiled.
type Space struct {
	Name string
	// Instanced is set if there is one copy for each key, which is one region on one node.
	Instanced bool
	// Linger is how long an instance outlasts its last player.
	Linger time.Duration

	// Grid, Terrain, Shared and Steps are those of Rules in this space.
	Grid    grid.Grid
	Terrain *terrain.Map
	Shared  map[string]json.RawMessage
	Steps   []string
	// ExitTo, if set, is the map in which a player arrives whose instance is gone, and ExitAt the place.
	ExitTo string
	ExitAt geom.Vec3
}

// SpaceID names one space: a map, or an instance of one. It is a plain value.
type SpaceID struct {
	// Name has no slash. Instance is the key of an instance, and otherwise empty.
	Name, Instance string
}

// Main is the main space.
var Main = SpaceID{Name: MainSpace}

// String returns "NAME" or "NAME/INSTANCE".
func (id SpaceID) String() string {
	if id.Instance == "" {
		return id.Name
	}
	return id.Name + "/" + id.Instance
}

// ParseSpaceID undoes String.
func ParseSpaceID(text string) SpaceID {
	name, instance, _ := strings.Cut(text, "/")
	return SpaceID{name, instance}
}

// MaxInstanceKey is the most bytes that the key of an instance may take.
const MaxInstanceKey = 128

// CheckSpace returns why the game can have no space with that id, or nil.
func (r *Rules) CheckSpace(id SpaceID) error {
	switch space := r.SpaceNamed(id.Name); {
	case space == nil:
		return errors.New("the game declares no such space")
	case space.Instanced && id.Instance == "":
		return errors.New("the space is instanced: name an instance by a key")
	case !space.Instanced && id.Instance != "":
		return errors.New("the space is not instanced: leave out the key")
	case len(id.Instance) > MaxInstanceKey || !utf8.ValidString(id.Instance) || strings.ContainsFunc(id.Instance, unicode.IsControl):
		return fmt.Errorf("the key of an instance must be text of at most %d bytes, without control characters", MaxInstanceKey)
	}
	return nil
}

// ExitOf returns the space that Exit does, and runs no game code.
func (r *Rules) ExitOf(gone SpaceID) SpaceID {
	if space := r.SpaceNamed(gone.Name); space != nil && space.ExitTo != "" {
		return SpaceID{Name: space.ExitTo}
	}
	return Main
}

// Exit returns where a player arrives whose instance is gone, or whose space the game no longer has.
// It may run the game's Start hook.
func (r *Rules) Exit(name string, gone SpaceID) (SpaceID, geom.Vec3) {
	if space := r.SpaceNamed(gone.Name); space != nil && space.ExitTo != "" {
		return r.ExitOf(gone), space.ExitAt
	}
	return Main, r.Start(name)
}

// SpaceNamed returns one that the game declares, or nil.
func (r *Rules) SpaceNamed(name string) *Space {
	for _, space := range r.Spaces {
		if space.Name == name {
			return space
		}
	}
	return nil
}
