// Package adminapi is the JSON interface of a server's admin address, and a client for it.
//
// All types but Client are plain values, which belong to whoever holds them.
package adminapi

import (
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// The routes. Those before PathToken take GET, and the rest POST.
const (
	PathStatus   = "/v1/status"
	PathJoin     = "/v1/join"
	PathOverview = "/v1/overview"
	PathScene    = "/v1/scene"
	PathNodes    = "/v1/nodes"
	PathRegions  = "/v1/regions"
	PathLayout   = "/v1/layout"
	PathHandoffs = "/v1/handoffs"
	PathFollow   = "/v1/handoffs/follow"
	PathSummary  = "/v1/handoffs/summary"
	PathEntity   = "/v1/entity"
	PathAudit    = "/v1/audit"
	PathToken    = "/v1/token"
	PathSplit    = "/v1/regions/split"
	PathMerge    = "/v1/regions/merge"
	PathPin      = "/v1/regions/pin"
	PathUnpin    = "/v1/regions/unpin"
	PathDrain    = "/v1/drain"
)

// PathPlay is where a game's own web page is served. The live map is at the root.
const PathPlay = "/play/"

// Every response carries Header, which tells a client that it has found the right kind of server.
const (
	Header  = "Worldmesh-Admin"
	Version = "1"
)

// Failure is the body of a response that is not a success.
type Failure struct {
	Error string `json:"error"`
}

// Status describes a server.
type Status struct {
	Game  string `json:"game"`
	World string `json:"world"`
	Node  string `json:"node"`
	// Address is where players connect, and CertificateSHA256 what they pin, in hexadecimal.
	Address           string `json:"address"`
	CertificateSHA256 string `json:"certificate_sha256"`
	// BrowserSHA256 is what a browser pins. If it is empty, the certificate is verified as usual.
	BrowserSHA256 []string `json:"browser_sha256"`
	// WebSocket is set if Address takes those too. WebSocketURL is where players find them, if behind a proxy.
	WebSocket    bool       `json:"websocket"`
	WebSocketURL string     `json:"websocket_url,omitempty"`
	Guests       bool       `json:"guests"`
	Tick         world.Tick `json:"tick"`
	Players      int        `json:"players"`
	Connected    int        `json:"connected"`
	Queued       int        `json:"queued"`
	CPUSeconds   float64    `json:"cpu_seconds"`
	RSSBytes     uint64     `json:"rss_bytes"`
	PacketsIn    uint64     `json:"packets_in"`
	PacketsOut   uint64     `json:"packets_out"`
	// Workload is set if the world is that of the standard workload.
	Workload bool `json:"workload"`
	// Page is set if the game has a web page, at PathPlay.
	Page bool `json:"page"`
}

// Join is what a page needs to connect. Its fields are as in Status.
type Join struct {
	Address       string   `json:"address"`
	BrowserSHA256 []string `json:"browser_sha256"`
	WebSocketURL  string   `json:"websocket_url,omitempty"`
	Guests        bool     `json:"guests"`
}

// Region describes one region. Its times are of its recent ticks.
type Region struct {
	ID    grid.RegionID `json:"id"`
	Space string        `json:"space"`
	Node  string        `json:"node"`
	// Cells is the area of Rect, whose cells are CellSize world units wide.
	Cells    int       `json:"cells"`
	Rect     grid.Rect `json:"rect"`
	CellSize float64   `json:"cell_size"`
	Pinned   bool      `json:"pinned"`

	Tick       world.Tick `json:"tick"`
	Entities   int        `json:"entities"`
	Players    int        `json:"players"`
	Ghosts     int        `json:"ghosts"`
	TickMsMean float64    `json:"tick_ms_mean"`
	TickMsP99  float64    `json:"tick_ms_p99"`
	// Load is the mean tick as a part of the period: at 1 the region fills a core.
	Load float64 `json:"load"`
	// Phases are the parts of a tick, in order.
	Phases []Phase `json:"phases"`
	// Silent is set if its node has not answered, so that the figures are missing.
	Silent bool `json:"silent,omitempty"`
}

// Phase is the recent mean of one part of a tick.
type Phase struct {
	Name string  `json:"name"`
	Ms   float64 `json:"ms"`
}

// Layout is how the regions came to be as they are.
type Layout struct {
	// Automatic is set if the layout follows the load.
	Automatic bool            `json:"automatic"`
	Pins      []grid.RegionID `json:"pins"`
	// Changes are the recent ones, oldest first.
	Changes []layoutlog.Change `json:"changes"`
}

// Order is the body of a request to split, merge, pin or unpin. Region is required.
type Order struct {
	Region *grid.RegionID `json:"region"`
	// Other is the region that a merge dissolves.
	Other *grid.RegionID `json:"other,omitempty"`
	// Axis and At place a split. At is the first cell after the cut.
	Axis string `json:"axis,omitempty"`
	At   *int32 `json:"at,omitempty"`
}

// Outcome is the answer to an Order.
type Outcome struct {
	// Change is set after a split or a merge.
	Change    *layoutlog.Change `json:"change,omitempty"`
	Automatic bool              `json:"automatic"`
	Pins      []grid.RegionID   `json:"pins"`
}

// Handoff is a handoff as the server traced it.
type Handoff struct {
	handoff.Record
	Space string `json:"space"`
	// Player is the player's name, if the entity is an avatar.
	Player string `json:"player,omitempty"`
	// FromNode and ToNode are where the two regions were at the time.
	FromNode string `json:"from_node"`
	ToNode   string `json:"to_node"`
	// Time is right to within about a tick.
	Time time.Time `json:"time"`
}

// Event is a line of the stream at PathFollow. It has a Handoff, Missed or a Position.
type Event struct {
	Handoff *Handoff `json:"handoff,omitempty"`
	// Earlier is set on the handoffs from before the stream began, which a Limit asks for.
	Earlier bool `json:"earlier,omitempty"`
	// Missed is how many handoffs went by unseen, whether or not they would have passed the filter.
	Missed uint64 `json:"missed,omitempty"`
	// Position is the Query.After that goes on from this line. Only a query with After gets such lines.
	Position string `json:"position,omitempty"`
}

// Summary adds up the handoffs of the last Seconds.
type Summary struct {
	// Seconds is less than the window that was asked for if the history is shorter.
	Seconds   float64 `json:"seconds"`
	Count     int     `json:"count"`
	PerSecond float64 `json:"per_second"`
	// Rebalanced is the part of Count that changes of layout caused.
	Rebalanced int `json:"rebalanced"`
	// BetweenNodes is the part of Count that went from one node to another.
	BetweenNodes int `json:"between_nodes"`
	// A bounce is a walk back over a border within BounceSeconds of crossing it.
	BounceSeconds float64 `json:"bounce_seconds"`
	// Borders are in order of count, the busiest first, but those of rebalancing come last.
	Borders []Border `json:"borders"`
	// Bouncing counts the entities that bounced, and Bouncers are those that did so most.
	Bouncing int       `json:"bouncing"`
	Bouncers []Bouncer `json:"bouncers"`
	// Untraced counts the handoffs since the nodes joined the world that the trace had no room for.
	Untraced uint64 `json:"untraced"`
}

// Border adds up the handoffs between two regions that have one reason. A is less than B.
type Border struct {
	A         grid.RegionID `json:"a"`
	B         grid.RegionID `json:"b"`
	Reason    handoff.Cause `json:"reason"`
	Count     int           `json:"count"`
	AToB      int           `json:"a_to_b"`
	BToA      int           `json:"b_to_a"`
	PerSecond float64       `json:"per_second"`
	Latency   Latency       `json:"latency_us"`
	Bounces   int           `json:"bounces"`

	BetweenNodes int `json:"between_nodes"`
}

// Latency is in microseconds.
type Latency struct {
	P50 int64 `json:"p50"`
	P99 int64 `json:"p99"`
}

// Bouncer is an entity that bounced. A and B are the border of its last bounce.
type Bouncer struct {
	Entity  world.ID      `json:"entity"`
	Kind    string        `json:"kind"`
	Player  string        `json:"player,omitempty"`
	Bounces int           `json:"bounces"`
	A       grid.RegionID `json:"a"`
	B       grid.RegionID `json:"b"`
}

// Entity is all that the server knows of an entity at the end of one tick.
type Entity struct {
	ID     world.ID   `json:"id"`
	Kind   string     `json:"kind"`
	Space  string     `json:"space"`
	Player string     `json:"player,omitempty"`
	Tick   world.Tick `json:"tick"`
	// Owner is the region that writes it. While there is none, Transit is set.
	Owner   *grid.RegionID `json:"owner"`
	Transit *Transit       `json:"in_transit"`
	Node    string         `json:"node"`
	Epoch   uint64         `json:"epoch"`
	// Asleep is set from its call of Ctx.Sleep until it is woken and stays awake.
	Asleep bool `json:"asleep,omitempty"`
	// BelongsTo is the player whose entity it is, unless it is an avatar.
	BelongsTo *Player `json:"belongs_to,omitempty"`
	Body      Body    `json:"body"`
	GameData
	// Ghosts are the regions that hold a copy, and Viewers the players who are sent it.
	Ghosts   []grid.RegionID `json:"ghosts"`
	Viewers  []Player        `json:"viewers"`
	Handoffs []Handoff       `json:"handoffs"`
	// Namesake is the avatar of a player whose name is this entity's id.
	Namesake world.ID `json:"namesake,omitempty"`
}

// Transit is a teleport, or a distant spawn, that is under way.
type Transit struct {
	From    grid.RegionID `json:"from"`
	To      grid.RegionID `json:"to"`
	Arrives world.Tick    `json:"arrives"`
}

// Player names an avatar. Name is empty if the player is not logged in.
type Player struct {
	ID   world.ID `json:"id"`
	Name string   `json:"name,omitempty"`
}

// Body is an entity's position, velocity and facing. Vectors are X, Y, Z.
type Body struct {
	Pos [3]float64 `json:"pos"`
	Vel [3]float64 `json:"vel"`
	Yaw float64    `json:"yaw"`
}

// TokenRequest is the body of a request to PathToken.
type TokenRequest struct {
	Name string `json:"name"`
	// Bot asks for a token that cannot play the character of a real player.
	Bot bool `json:"bot,omitempty"`
}

// TokenResponse is the answer to a TokenRequest.
type TokenResponse struct {
	Token string `json:"token"`
}

// Started is the line that "serve --json" prints once it takes players.
type Started struct {
	Address           string `json:"address"`
	Admin             string `json:"admin"`
	CertificateSHA256 string `json:"certificate_sha256"`
}
