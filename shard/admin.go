package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/usage"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
)

// startAdmin opens the admin address. It lasts through every era, and answers for the current one.
func (s *Shard) startAdmin(ctx context.Context) (err error) {
	if s.admin, err = new(net.ListenConfig).Listen(ctx, "tcp", s.config.Admin.Listen); err != nil {
		return fmt.Errorf("%w: stop what uses that address, or choose another with --admin", err)
	}
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if e := s.era.Load(); e != nil {
				e.admin.ServeHTTP(w, r)
			} else {
				http.Error(w, "the node is joining the world", http.StatusServiceUnavailable)
			}
		}),
	}
	s.background(func(ctx context.Context) {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(s.admin); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the admin address has failed", "error", err)
		}
	})
	return nil
}

// adminHandler is called before the era's first tick, so it may define questions on its desk.
func (s *Shard) adminHandler(e *era) http.Handler {
	metrics := s.metrics.Handler()
	return admin.Handler(admin.Options{
		Mesh: e.mesh, Monitor: e.monitor, Balancer: e.balancer, Node: s.node, Token: s.config.Admin.Token,
		Status: s.Status, Ready: s.ready, PlayerName: e.lobby.Name,
		MintToken: func(name string) (string, error) { return token.Mint(s.secret, s.config.World.Name, name, time.Hour) },
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.metrics.SetSessions(e.lobby.Count())
			metrics.ServeHTTP(w, r)
		}),
	})
}

// AdminAddr returns the address that the admin API listens on.
func (s *Shard) AdminAddr() net.Addr { return s.admin.Addr() }

// Status describes the server.
func (s *Shard) Status() adminapi.Status {
	status := adminapi.Status{
		Game: s.rules.Game, World: s.config.World.Name, Node: s.node,
		Address: s.transport.Addr().String(), CertificateSHA256: s.transport.CertificateSHA256(), Guests: s.admitsGuests(),
		CPUSeconds: usage.CPU().Seconds(), RSSBytes: usage.ResidentBytes(),
		PacketsIn: s.traffic.PacketsIn.Load(), PacketsOut: s.traffic.PacketsOut.Load(),
		Workload: s.rules.Scenario != nil,
	}
	if e := s.era.Load(); e != nil {
		connected, waiting := e.lobby.Count()
		status.Tick, status.Players, status.Connected = e.mesh.Tick(), connected+waiting, connected
	}
	return status
}
