package admin

import (
	"net/http"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/balance"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/world"
)

// EraOptions are one mesh and what goes with it. All are required.
type EraOptions struct {
	Mesh     *mesh.Mesh
	Monitor  *Monitor
	Balancer *balance.Balancer
	Node     string
	// PlayerName returns the name of an avatar's player, or "". It is asked about every handoff.
	PlayerName func(world.ID) string
}

// Era answers for the world for as long as one mesh lasts. Any goroutine may use it.
type Era struct {
	EraOptions
	followers atomic.Int32
	// auditing lets one audit run at a time, since each costs every region part of a tick.
	auditing chan struct{}
	routes   http.ServeMux
}

// NewEra must be called before the mesh's first tick.
func NewEra(options EraOptions) *Era {
	s := &Era{EraOptions: options, auditing: make(chan struct{}, 1)}
	s.Monitor.history.nameWith(s.PlayerName)
	s.routes.Handle("GET "+adminapi.PathRegions, answer(s.regions))
	s.routes.Handle("GET "+adminapi.PathLayout, answer(s.layout))
	s.routes.Handle("GET "+adminapi.PathHandoffs, answer(s.handoffs))
	s.routes.Handle("GET "+adminapi.PathSummary, answer(s.summary))
	s.routes.HandleFunc("GET "+adminapi.PathFollow, s.follow)
	s.routes.Handle("GET "+adminapi.PathEntity, answer(s.entity))
	s.routes.Handle("GET "+adminapi.PathAudit, answer(s.audit))
	s.routes.Handle("POST "+adminapi.PathSplit, s.order(s.split))
	s.routes.Handle("POST "+adminapi.PathMerge, s.order(s.merge))
	s.routes.Handle("POST "+adminapi.PathPin, s.order(s.pin))
	s.routes.Handle("POST "+adminapi.PathUnpin, s.order(s.unpin))
	return s
}

// ServeHTTP serves the routes that are about the world. It has no guard of its own.
func (s *Era) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }
