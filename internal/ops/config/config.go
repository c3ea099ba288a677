// Package config reads the server's settings: defaults, then a TOML file, then
// WORLDMESH_<SECTION>_<KEY> variables, then flags.
//
// Struct tags describe each key, here and in a game's own [game] section:
//
//	toml:"name"    the key; the field's name in snake_case by default; "-" skips the field
//	doc:"…"        one sentence for printed files
//	min:"1" max:"9" above:"0"    bounds of a number or duration, or of each one in an array
//	oneof:"a b"    the strings allowed
//	secret:"true"  never shown; secret:"url" hides only a URL's credentials
//
// Fields may be bools, strings, integers, floats, time.Duration, structs, and
// slices and arrays of these. Rules that tags cannot state are in rules.go.
package config

import "time"

// Config holds every setting but the game's. It and its sections are plain
// values, whose slices are never written to: any goroutine may read or copy them.
type Config struct {
	World       World       `toml:"world" doc:"The ground, its grid and the tick."`
	Interest    Interest    `toml:"interest" doc:"What each player sees."`
	Replication Replication `toml:"replication" doc:"How much is sent to each player."`
	Server      Server      `toml:"server" doc:"Where players connect."`
	Limits      Limits      `toml:"limits" doc:"How many clients may connect, and how fast."`
	Admin       Admin       `toml:"admin" doc:"Where operators connect."`
	Login       Login       `toml:"login" doc:"Who may play, and how long a session lasts."`
	Store       Store       `toml:"store" doc:"Where sessions and characters are kept."`
	Cluster     Cluster     `toml:"cluster" doc:"How this process joins others in one world."`
	Log         Log         `toml:"log" doc:"What the server writes to standard error."`
}

// World is the [world] section.
type World struct {
	Name           string        `toml:"name" doc:"The world's name, which login tokens must carry as their audience."`
	Seed           uint64        `toml:"seed" doc:"The seed of all randomness in the simulation."`
	Width          float64       `toml:"width" above:"0" doc:"Width of the ground in world units, centred on the origin; at most 1,000,000 cells."`
	Depth          float64       `toml:"depth" above:"0" doc:"Depth of the ground in world units, centred on the origin; at most 1,000,000 cells."`
	Height         float64       `toml:"height" min:"0" doc:"Height of the world in world units; 0 is flat."`
	CellSize       float64       `toml:"cell_size" min:"0" doc:"Side of a grid cell in world units; 0 means the view distance."`
	CellHeight     float64       `toml:"cell_height" min:"0" doc:"Height of a grid cell in world units; 0 means the cell size."`
	Tick           time.Duration `toml:"tick" min:"1ms" max:"1s" doc:"Length of one simulation step."`
	Regions        string        `toml:"regions" doc:"A fixed layout as columns x rows, such as \"3x5\"; empty is automatic."`
	MinRegionCells int           `toml:"min_region_cells" min:"1" max:"1000000" doc:"The shortest side, in cells, that a split or a border move leaves a region."`
	HandoffMargin  float64       `toml:"handoff_margin" above:"0" doc:"How far past a border an entity walks before it is handed off; at most the cell size."`
	FarTicks       int           `toml:"far_ticks" min:"2" max:"64" doc:"Delay in ticks of teleports, broadcasts and far events."`
	CommandQueue   int           `toml:"command_queue" min:"1" max:"16777216" doc:"How many commands may wait for a region before more are refused."`
}

// Interest is the [interest] section.
type Interest struct {
	ViewDistance float64 `toml:"view_distance" above:"0" doc:"How far a player sees, in world units."`
	LeaveFactor  float64 `toml:"leave_factor" min:"1" max:"2" doc:"An entity leaves view at this multiple of the view distance."`
	Shape        string  `toml:"shape" oneof:"cylinder sphere" doc:"The shape of a player's view."`
	ViewHeight   float64 `toml:"view_height" min:"0" doc:"How far a cylinder reaches up and down; 0 is unlimited."`
	MaxVisible   int     `toml:"max_visible" min:"1" max:"4096" doc:"The most entities that one player sees at once."`
}

// Replication is the [replication] section.
type Replication struct {
	Tolerance         float64 `toml:"tolerance" min:"0" doc:"How far a client's extrapolation may be off, in world units, before motion is sent."`
	SnapshotEvery     int     `toml:"snapshot_every" min:"1" max:"30" doc:"Ticks from one snapshot to the next."`
	MaxBytesPerSecond int     `toml:"max_bytes_per_second" min:"4000" max:"1000000000" doc:"The most snapshot bytes that one player is sent in a second."`
}

// Server is the [server] section.
type Server struct {
	Listen        string   `toml:"listen" doc:"The address for players, as HOST:PORT, on UDP and for WebSocket on TCP; port 0 picks a free one."`
	PublicAddress string   `toml:"public_address" doc:"The HOST:PORT that players are told, if not listen; a node that listens on a wildcard needs it, unless cluster.peer is a public IP address."`
	Origins       []string `toml:"origins" doc:"Origins of web pages that may connect, such as \"https://play.example.com\", or \"*\" for any; loopback and the admin address always may."`
	CertFile      string   `toml:"cert_file" doc:"A PEM file with the TLS certificate; without it and key_file, a certificate is generated."`
	KeyFile       string   `toml:"key_file" doc:"A PEM file with the private key of cert_file."`
	MaxPlayers    int      `toml:"max_players" min:"1" max:"1000000000" doc:"The most players that this process may have at once."`
	MaxQueue      int      `toml:"max_queue" min:"0" max:"1000000" doc:"The most players that may wait for a place while this process is full; further ones are refused."`

	WebSocket      bool     `toml:"websocket" doc:"Take players over WebSocket too, on the TCP port with the host and number of listen."`
	WebSocketURL   string   `toml:"websocket_url" doc:"The wss:// URL that players are told, if a TLS proxy stands before this node's WebSocket port."`
	TrustedProxies []string `toml:"trusted_proxies" doc:"Addresses or networks of TLS proxies, such as \"10.0.0.0/24\", which may use plain WebSocket and whose X-Forwarded-For is believed; loopback always is one."`

	Sockets     int  `toml:"sockets" min:"0" max:"64" doc:"How many sockets share the address on Linux, each with its own reader; 0 means one for every four cores."`
	PlainSocket bool `toml:"plain_socket" doc:"Use one ordinary UDP socket, as on other systems, in place of the batching ones of Linux."`
	HugePages   bool `toml:"huge_pages" doc:"On Linux, ask for huge pages under the busy parts of the heap, which saves CPU."`
}

// Limits is the [limits] section.
type Limits struct {
	Connections           int           `toml:"connections" min:"0" max:"2000000000" doc:"The most connections to this node; 0 means 1,000 more than server.max_players and server.max_queue together."`
	ConnectionsPerAddress int           `toml:"connections_per_address" min:"1" max:"1000000" doc:"The most connections from one IPv4 address or IPv6 /64, other than loopback."`
	HandshakesPerSecond   int           `toml:"handshakes_per_second" min:"1" max:"1000000" doc:"The most QUIC handshakes and TCP connections in a second; past a quarter of it, QUIC clients must first prove their address."`
	LoginsPerSecond       int           `toml:"logins_per_second" min:"1" max:"1000000" doc:"The most logins and resumes in a second."`
	LoginTimeout          time.Duration `toml:"login_timeout" min:"100ms" max:"1m" doc:"How long a client has from its handshake until it is admitted."`
}

// Admin is the [admin] section.
type Admin struct {
	Listen    string `toml:"listen" doc:"The HTTP address for commands and metrics, as HOST:PORT; port 0 picks a free one."`
	Token     string `toml:"token" secret:"true" doc:"The token that admin requests must carry, at least 16 bytes; only a loopback address can do without, and then one is generated for all but watching."`
	ReadToken string `toml:"read_token" secret:"true" doc:"A second token, at least 16 bytes, whose holder can watch but not change anything; empty means none."`
}

// Login is the [login] section.
type Login struct {
	Secret     string        `toml:"secret" secret:"true" doc:"The key that signs login tokens, at least 32 bytes; empty means one generated in the data folder."`
	Guests     string        `toml:"guests" oneof:"loopback always never" doc:"When players without a token are admitted; loopback means only if server.listen is a loopback address and neither login.secret nor login.jwks_url is set."`
	Grace      time.Duration `toml:"grace" min:"0s" max:"8760h" doc:"How long a dropped player's avatar waits for them."`
	SessionTTL time.Duration `toml:"session_ttl" min:"3s" max:"8760h" doc:"How long a session lasts without being renewed; no shorter than the grace."`

	JWKSURL   string `toml:"jwks_url" secret:"url" doc:"The https:// URL of an identity service's JSON Web Key Set; tokens signed with one of its keys are accepted too."`
	Issuer    string `toml:"issuer" doc:"The iss claim that the identity service's tokens must have; empty accepts any."`
	Audience  string `toml:"audience" doc:"The aud claim that the identity service's tokens must have; empty means world.name."`
	NameClaim string `toml:"name_claim" doc:"The claim of the identity service's tokens that holds the player's name; players must not be able to choose its value freely."`
}

// HasService reports whether a studio's own service makes login tokens.
func (l Login) HasService() bool { return l.Secret != "" || l.JWKSURL != "" }

// Store is the [store] section.
type Store struct {
	Data   string `toml:"data" doc:"The folder for the embedded store and generated keys."`
	Redis  string `toml:"redis" secret:"url" doc:"A redis://, rediss:// or unix:// URL, redis+sentinel://HOST:PORT,HOST:PORT/MASTER, or redis+cluster://HOST:PORT,HOST:PORT; empty means the embedded store."`
	Prefix string `toml:"prefix" doc:"The start of every Redis key, so that worlds can share one Redis."`

	AllowUnsafeRedis bool `toml:"allow_unsafe_redis" doc:"For development only: accept a Redis that keeps no append-only log, or that evicts keys."`

	CheckpointEvery time.Duration `toml:"checkpoint_every" min:"10ms" max:"1h" doc:"The longest time between two checkpoints; a busy world takes them sooner, so that a recovery has little to replay."`
	SaveEvery       time.Duration `toml:"save_every" min:"100ms" max:"1h" doc:"How often the character of a player who is online is stored by itself; the journal has it meanwhile."`
	// Fresh discards the world and keeps its characters. It is a flag only, so that it cannot be left on.
	Fresh bool `toml:"-"`
	// These flags each accept one thing that would otherwise stop the start: a world of another size,
	// a store that has lost writes, a login secret that differs from the last one, and another world.name.
	Resize, AcceptLoss, NewSecret, Rename bool `toml:"-"`
}

// Cluster is the [cluster] section.
type Cluster struct {
	Peer           string        `toml:"peer" doc:"The address at which other nodes reach this one over UDP and TCP, as HOST:PORT; empty means that the process runs the world alone."`
	Node           string        `toml:"node" doc:"This node's name, which no other may have; empty means the machine's name."`
	Secret         string        `toml:"secret" secret:"true" doc:"The key that nodes know each other by, at least 32 bytes; only a cluster on loopback can do without."`
	FailureTimeout time.Duration `toml:"failure_timeout" min:"500ms" max:"20s" doc:"How long a node whose machine does not answer pauses the world before the others remove it; one that is only slow gets five times as long."`
	TransferAfter  time.Duration `toml:"transfer_after" min:"0s" max:"1h" doc:"How long an avatar stays on another node before its client is transferred there; 0s means never."`
}

// Log is the [log] section.
type Log struct {
	Level  string `toml:"level" oneof:"debug info warn error" doc:"The least severe messages that are logged."`
	Format string `toml:"format" oneof:"text json" doc:"The format of log lines."`
}

// Default returns the settings of a server that was given none.
func Default() Config {
	return Config{
		World: World{
			Name: "world", Seed: 1, Width: 24000, Depth: 24000, Tick: 33 * time.Millisecond,
			MinRegionCells: 2, HandoffMargin: 150, FarTicks: 8, CommandQueue: 65536,
		},
		Interest:    Interest{ViewDistance: 3000, LeaveFactor: 1.1, Shape: "cylinder", MaxVisible: 256},
		Replication: Replication{Tolerance: 10, SnapshotEvery: 1, MaxBytesPerSecond: 64000},
		Server:      Server{Listen: "127.0.0.1:7777", MaxPlayers: 20000, MaxQueue: 5000, WebSocket: true, HugePages: true},
		Limits:      Limits{ConnectionsPerAddress: 256, HandshakesPerSecond: 2000, LoginsPerSecond: 1000, LoginTimeout: 10 * time.Second},
		Admin:       Admin{Listen: "127.0.0.1:7780"},
		Login:       Login{Guests: "loopback", Grace: 30 * time.Second, SessionTTL: 2 * time.Minute, NameClaim: "sub"},
		Store:       Store{Data: "data", Prefix: "worldmesh", CheckpointEvery: 30 * time.Second, SaveEvery: time.Minute},
		Cluster:     Cluster{FailureTimeout: 2 * time.Second, TransferAfter: 3 * time.Second},
		Log:         Log{Level: "info", Format: "text"},
	}
}

// CellSize returns the side of a grid cell: world.cell_size, or the view
// distance if that is 0.
func (c Config) CellSize() float64 {
	if c.World.CellSize > 0 {
		return c.World.CellSize
	}
	return c.Interest.ViewDistance
}
