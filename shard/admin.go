package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/procstat"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
)

// adminAddress is the listener of the admin address, and since when it is open.
type adminAddress struct {
	net.Listener
	opened time.Time
	spaces *admin.Spaces
}

// lastAnswers is how long a shard that closes lets answers get out, such as that to a drain.
const lastAnswers = 500 * time.Millisecond

// startAdmin opens the admin address. It lasts through every generation, and answers for the current one.
func (s *server) startAdmin(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.config.Admin.Listen)
	if err != nil {
		return fmt.Errorf("%w: stop what uses that address, or choose another with --admin", err)
	}
	s.admin.Listener, s.admin.opened = listener, time.Now()
	s.metrics.Sessions, s.metrics.Queued, s.admin.spaces = s.sessions, s.node.Queued, s.adminSpaces()
	generated := s.generateAdminToken()
	server := admin.NewServer(admin.Handler(admin.Options{
		Token: cmp.Or(generated.Token, s.config.Admin.Token), ReadToken: s.config.Admin.ReadToken, OpenToWatch: generated.Token != "",
		Page: s.extras.Page, Status: s.Status, Ready: s.ready, Drain: s.drain, Spaces: s.admin.spaces, Moderator: s.node.Moderator(),
		Metrics: s.metrics.Handler(), MintToken: s.mintToken, Backup: s.writeBackup,
		Quarantine: s.quarantine(), Abandoned: s.abandoned.tooMany,
	}), s.log)
	s.background(func(context.Context) {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the admin address has failed", "error", err)
		}
	})
	s.onClose(func() error {
		generated.Remove()
		ctx, cancel := context.WithTimeout(context.Background(), lastAnswers)
		defer cancel()
		_ = server.Shutdown(ctx) // what is not done by then is cut off
		_ = server.Close()
		return nil
	})
	return nil
}

// generateAdminToken returns the zero value if the configuration has a token.
func (s *server) generateAdminToken() (generated adminapi.GeneratedToken) {
	if strings.TrimSpace(s.config.Admin.Token) != "" {
		return generated
	}
	generated, err := adminapi.GenerateToken(netip.MustParseAddrPort(s.admin.Addr().String()), s.config.Store.Data)
	if err != nil {
		s.log.Error("commands can only watch this server, since its admin token cannot be stored: mend that or set admin.token, and restart", "error", err)
	}
	return generated
}

func (s *server) mintToken(name string, bot bool) (string, error) {
	mint := token.Mint
	if bot {
		mint = token.MintBot
	}
	return mint(s.secret, s.config.World.Name, name, time.Hour)
}

// sessions counts those of every space.
func (s *server) sessions() (connected, waiting int) {
	for _, w := range s.node.Worlds() {
		c, a := w.Logins.Count()
		connected, waiting = connected+c, waiting+a
	}
	return connected, waiting
}

// adminHandler is called before a map's first tick, so it may define topics on its RPC endpoint, and for each request about an instance.
func (s *server) adminHandler(r *worldRuntime) *admin.Generation {
	return admin.NewGeneration(admin.GenerationOptions{
		Engine: r.engine, Endpoint: r.endpoint, Monitor: r.monitor, Balancer: r.balancer, PlayerName: r.engine.Directory().Name,
		Avatar: func(ctx context.Context, name string) (world.ID, bool) { return r.world.Logins.Avatar(ctx, name) },
		Stuck:  r.here.Load, Accounts: s.store, Totals: s.admin.spaces.Totals,
		Send:  func(command world.Event, done func(world.Event, error)) { r.world.Outbox.Send(command, done) },
		World: s.config.World.Name, Process: func() adminapi.Process { return s.process() },
	})
}

func (s *server) process() adminapi.Process {
	p := adminapi.Process{
		Address: s.transport.Endpoint().Address, Admin: s.admin.Addr().String(),
		Cores: runtime.GOMAXPROCS(0), UptimeSeconds: time.Since(s.admin.opened).Seconds(),
	}
	if p.Connections, _ = s.sessions(); s.links != nil {
		links := s.links.Stats()
		p.Peer, p.LinkBytesOut, p.LinkBytesIn = s.peer, links.CompressedOut, links.CompressedIn
	}
	return p
}

// AdminAddr returns the address that the admin API listens on.
func (s *server) AdminAddr() net.Addr { return s.admin.Addr() }

// Status describes the server.
func (s *server) Status() adminapi.Status {
	endpoint := s.transport.Endpoint()
	status := adminapi.Status{
		Game: s.rules.Game, World: s.config.World.Name, Node: s.name,
		Address: endpoint.Address, CertificateSHA256: endpoint.CertificateSHA256, Guests: s.admitsGuests(),
		BrowserSHA256: append([]string{}, endpoint.BrowserSHA256...), WebSocket: s.config.Server.WebSocket, WebSocketURL: endpoint.WebSocketURL,
		CPUSeconds: procstat.CPU().Seconds(), RSSBytes: procstat.ResidentBytes(),
		PacketsIn: s.traffic.PacketsIn.Load(), PacketsOut: s.traffic.PacketsOut.Load(),
		Queued: s.node.Queued(), Workload: s.rules.Scenario != nil, Page: s.extras.Page != nil,
	}
	if r := s.runtime(); r != nil {
		connected, waiting := s.sessions()
		status.Tick, status.Players, status.Connected = r.engine.Tick(), connected+waiting, connected
	}
	return status
}
