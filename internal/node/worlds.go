package node

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/world"
)

// worlds are those that this node ticks in. Any goroutine may use it.
type worlds struct {
	mu  sync.RWMutex
	all map[world.SpaceID]*World
}

// World returns that of the main space, or nil while the node joins or recovers it.
func (n *Node) World() *World { return n.WorldOf(world.Main) }

// WorldOf returns that of a space, or nil unless this node ticks in it.
func (n *Node) WorldOf(id world.SpaceID) *World {
	n.worlds.mu.RLock()
	defer n.worlds.mu.RUnlock()
	return n.worlds.all[id]
}

// Worlds returns all that this node ticks in, by name.
func (n *Node) Worlds() []*World {
	n.worlds.mu.RLock()
	defer n.worlds.mu.RUnlock()
	return slices.SortedFunc(maps.Values(n.worlds.all), func(a, b *World) int { return compareIDs(a.Space(), b.Space()) })
}

func compareIDs(a, b world.SpaceID) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Instance, b.Instance))
}

// add and remove report whether they have changed anything.
func (t *worlds) add(w *World) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	had := t.all[w.Space()] == w
	t.all[w.Space()] = w
	return !had
}

func (t *worlds) remove(w *World) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	had := t.all[w.Space()] == w
	if had {
		delete(t.all, w.Space())
	}
	return had
}
