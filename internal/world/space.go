package world

import (
	"strings"
	"time"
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
	// Placeless is set for the space whose instances hold the records. No player enters those, and they are never removed.
	Placeless bool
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

// SpaceNamed returns one that the game declares, or nil.
func (r *Rules) SpaceNamed(name string) *Space {
	for _, space := range r.Spaces {
		if space.Name == name {
			return space
		}
	}
	return nil
}
