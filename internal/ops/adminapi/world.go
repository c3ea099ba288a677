package adminapi

import (
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Node describes one process of the world.
type Node struct {
	Name string `json:"name"`
	// Leader is set on the node that plans the layout.
	Leader bool `json:"leader"`
	// If Answering is not set, all but its name, role, regions and last known addresses is missing.
	Answering bool `json:"answering"`
	Process
	Regions   int `json:"regions"`
	Instances int `json:"instances"`
	// Entities and Players are those in its regions, at PathNodes of every space, wherever the players are connected.
	Entities int        `json:"entities"`
	Players  int        `json:"players"`
	Tick     world.Tick `json:"tick"`
	// Load is that of its regions added up, so it counts cores.
	Load float64 `json:"load"`
}

// Process is what a node is apart from its regions.
type Process struct {
	// Peer is where other nodes connect, if there can be any, and Address where players do.
	Peer          string  `json:"peer"`
	Address       string  `json:"address"`
	Admin         string  `json:"admin"`
	Connections   int     `json:"connections"`
	Cores         int     `json:"cores"`
	UptimeSeconds float64 `json:"uptime_seconds"`
	// LinkBytesOut and LinkBytesIn are all that it has exchanged with other nodes, as compressed.
	LinkBytesOut uint64 `json:"link_bytes_out"`
	LinkBytesIn  uint64 `json:"link_bytes_in"`
}

// Drained is the answer from PathDrain. The node exits once it has given it.
type Drained struct {
	Node    string  `json:"node"`
	Seconds float64 `json:"seconds"`
}

// Overview is one whole space but for its entities.
type Overview struct {
	Game  string `json:"game"`
	World string `json:"world"`
	// Space is the one that it shows. Spaces has the totals of each that the game declares, if it has several.
	Space  string  `json:"space"`
	Spaces []Space `json:"spaces,omitempty"`
	// Node is the one that was asked, and Tick its last.
	Node     string     `json:"node"`
	Tick     world.Tick `json:"tick"`
	PeriodMs float64    `json:"period_ms"`
	// Halo is how far beyond its cells a region keeps ghosts.
	Halo float64 `json:"halo"`
	// Kinds are the names of the game's kinds, of which Avatar is that of players.
	Kinds   []string `json:"kinds"`
	Avatar  string   `json:"avatar"`
	Nodes   []Node   `json:"nodes"`
	Regions []Region `json:"regions"`
	// Layout has only the last few changes, and none while the leader is silent.
	Layout Layout `json:"layout"`
}

// Scene is the entities in a part of the world at one tick. Either Dots or Density is set, the
// second if there are too many to tell apart.
type Scene struct {
	Tick    world.Tick `json:"tick"`
	Count   int        `json:"count"`
	Dots    *Dots      `json:"dots,omitempty"`
	Density *Density   `json:"density,omitempty"`
}

// Dots are entities in columns, which is less than half the JSON of an object each.
type Dots struct {
	IDs []world.ID `json:"ids"`
	X   []float64  `json:"x"`
	Y   []float64  `json:"y"`
	// Kinds are indices into Overview.Kinds.
	Kinds  []int           `json:"kinds"`
	Owners []grid.RegionID `json:"owners"`
	// Names has the players' names by index, and Ghosts the indices that each region has a ghost of.
	Names  map[int]string          `json:"names"`
	Ghosts map[grid.RegionID][]int `json:"ghosts"`
}

// Density counts the entities in square bins of Size, row by row from the corner at X, Y.
type Density struct {
	X       float64 `json:"x"`
	Y       float64 `json:"y"`
	Size    float64 `json:"size"`
	Columns int     `json:"columns"`
	Rows    int     `json:"rows"`
	Counts  []int   `json:"counts"`
}
