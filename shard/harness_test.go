package shard_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestMain(m *testing.M) {
	// These tests mostly wait. Many more at once would starve their clusters under the race detector.
	_ = flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+1)) // -parallel overrides it
	goleak.VerifyTestMain(m)
}

const patience = testkit.Patience

var must, eventually, bounded = testkit.Must, testkit.Eventually, testkit.Bounded

// settings keep a player who hangs up in the world.
func settings(t *testing.T) config.Config {
	cfg := servertest.Config(t)
	cfg.Login.Grace, cfg.Login.SessionTTL = time.Hour, time.Hour
	return cfg
}

func onBothStores(t *testing.T, test func(t *testing.T, cfg config.Config)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, settings(t)) })
	t.Run("redis", func(t *testing.T) {
		cfg := settings(t)
		cfg.Store.Redis = redistest.Start(t).URL
		test(t, cfg)
	})
}

type server struct {
	*servertest.Server
	t     *testing.T
	admin *adminapi.Client
}

func start(t *testing.T, cfg config.Config) *server { return startGame(t, cfg, &yard{}) }

func startGame(t *testing.T, cfg config.Config, game *yard) *server {
	t.Helper()
	s, err := tryStart(t, cfg, game.define)
	must(t, err)
	return s
}

func tryStart(t *testing.T, cfg config.Config, define func(*region.Game) error) (*server, error) {
	t.Helper()
	return tryStartWith(t, cfg, define, launch.Extras{})
}

func tryStartWith(t *testing.T, cfg config.Config, define func(*region.Game) error, extras launch.Extras) (*server, error) {
	t.Helper()
	s, err := servertest.Start(t, cfg, "yard", define, extras)
	if err != nil {
		return nil, err
	}
	return &server{s, t, adminapi.NewClient(s.AdminAddr().String(), "")}, nil
}

func (s *server) saves() float64 { return s.Metric(`store_seconds_count{operation="save"}`) }

func (s *server) passTicks(n client.Tick) {
	s.t.Helper()
	end := s.Status().Tick + n
	eventually(s.t, "the world has ticked", func() bool { return s.Status().Tick >= end })
}

func (s *server) awaitPlayers(players, connected int) {
	s.t.Helper()
	eventually(s.t, "the server counts the right players", func() bool {
		status := s.Status()
		return status.Players == players && status.Connected == connected
	})
}

// wantAvatars audits the world.
func (s *server) wantAvatars(n int) {
	s.t.Helper()
	result, err := s.admin.Audit(bounded(s.t))
	must(s.t, err)
	if result.Players != n || result.Violations() > 0 {
		s.t.Fatalf("the audit found %+v, want %d players and no violation", result, n)
	}
}

// player records all that a client is told, under the client's lock. A view error fails the test.
type player struct {
	*client.Client
	t       *testing.T
	id      client.ID
	entered map[client.ID]int
	left    map[client.ID][]client.Reason
	notices map[string][]client.Notice
	relays  map[client.ID][]string
}

func (s *server) dial(options client.Options) (*player, error) {
	return s.dialWith(client.Dial, options)
}

func (s *server) dialWith(dial func(context.Context, client.Options) (*client.Client, error), options client.Options) (*player, error) {
	p := &player{
		t: s.t, entered: map[client.ID]int{}, left: map[client.ID][]client.Reason{},
		notices: map[string][]client.Notice{}, relays: map[client.ID][]string{},
	}
	status := s.Status()
	options.NoReconnect = options.ReconnectFor == 0
	options.Address, options.CertificateSHA256 = status.Address, status.CertificateSHA256
	options.Handlers = client.Handlers{
		Enter:     func(e *client.Entity) { p.entered[e.ID]++ },
		Leave:     func(e *client.Entity, reason client.Reason) { p.left[e.ID] = append(p.left[e.ID], reason) },
		Notice:    func(n client.Notice) { p.notices[n.Name] = append(p.notices[n.Name], n) },
		Relay:     func(from *client.Entity, data []byte) { p.relays[from.ID] = append(p.relays[from.ID], string(data)) },
		ViewError: func(err error) { s.t.Errorf("a view error: %v", err) },
	}
	var err error
	if p.Client, err = dial(bounded(s.t), options); err != nil {
		return nil, err
	}
	s.t.Cleanup(p.Close)
	p.Do(func(r *client.Replica) { p.id = r.Avatar() })
	return p, nil
}

// login returns once the player sees their avatar.
func (s *server) login(options client.Options) *player {
	s.t.Helper()
	p, err := s.dial(options)
	must(s.t, err)
	p.sees(p)
	return p
}

func (s *server) guest(name string) *player {
	s.t.Helper()
	return s.login(client.Options{Guest: name})
}

func (s *server) resume(p *player) *player {
	s.t.Helper()
	return s.login(client.Options{Resume: p.ResumeToken()})
}

func (s *server) refuses(options client.Options, code client.Code, reason string) (retry bool) {
	s.t.Helper()
	_, err := s.dial(options)
	return wantClosed(s.t, err, code, reason)
}

// wantClosed reports whether the client is told to retry.
func wantClosed(t *testing.T, err error, code client.Code, reason string) (retry bool) {
	t.Helper()
	closed, ok := errors.AsType[*client.CloseError](err)
	if !ok || closed.Code != code || !strings.Contains(closed.Reason, reason) {
		t.Fatalf("got %#v (%v), want the code %s and %q", closed, err, code, reason)
	}
	return closed.Retry()
}

func (p *player) until(what string, done func(r *client.Replica) bool) {
	p.t.Helper()
	servertest.Until(p.t, p.Client, what, done)
}

func (p *player) endsWith(code client.Code, reason string) (retry bool) {
	p.t.Helper()
	eventually(p.t, "the connection ends", func() bool { return p.Err() != nil })
	return wantClosed(p.t, p.Err(), code, reason)
}

func (p *player) order(verb string, at vec, n int) {
	p.t.Helper()
	must(p.t, p.Send("order", order{region.NewText(verb), at, int32(n)}))
}

func (p *player) walk(to vec) {
	p.t.Helper()
	p.order("walk", to, 0)
	p.seesAt(p, to)
}

func (p *player) sendCounts(from, to int) {
	p.t.Helper()
	for n := from; n <= to; n++ {
		must(p.t, p.Send("count", number{int32(n), region.NewText(strings.Repeat("x", 60))}))
	}
}

func (p *player) count(from, to int) {
	p.t.Helper()
	p.sendCounts(from, to)
	p.until("the count is shown", func(r *client.Replica) bool { return r.Self().Int("Count")+r.Self().Int("Strays") >= int64(to) })
}

func (p *player) sees(other *player) {
	p.t.Helper()
	p.until("an avatar is in view", func(r *client.Replica) bool { return r.Entity(other.id) != nil })
}

func (p *player) seesAt(other *player, pos vec) {
	p.t.Helper()
	p.until("an avatar has arrived", func(r *client.Replica) bool {
		e := r.Entity(other.id)
		return e != nil && e.Pos().Dist(pos) < 1
	})
}

func (p *player) loses(other *player) {
	p.t.Helper()
	p.until("an avatar is out of view", func(r *client.Replica) bool { return r.Entity(other.id) == nil })
}

// hears waits for n notices of a name.
func (p *player) hears(name string, n int) (notices []client.Notice) {
	p.t.Helper()
	p.until("a "+name+" is heard", func(*client.Replica) bool {
		notices = slices.Clone(p.notices[name])
		return len(notices) >= n
	})
	return notices
}

func (p *player) logout() {
	p.t.Helper()
	must(p.t, p.Logout(bounded(p.t)))
}

func (p *player) wantCharacter(pos vec, count int64) {
	p.t.Helper()
	p.Do(func(r *client.Replica) {
		p.t.Helper()
		if self := r.Self(); self.Pos().Dist(pos) >= 1 || self.Int("Count") != count || self.Int("Strays") != 0 {
			p.t.Errorf("the avatar is at %v with count %d and %d strays, want %v, %d and none",
				self.Pos(), self.Int("Count"), self.Int("Strays"), pos, count)
		}
	})
}

// wantHistory checks how often a player has seen another come, and why they have gone.
func (p *player) wantHistory(other *player, entered int, left ...client.Reason) {
	p.t.Helper()
	p.Do(func(*client.Replica) {
		p.t.Helper()
		if p.entered[other.id] != entered || !slices.Equal(p.left[other.id], left) {
			p.t.Errorf("saw the avatar enter %d times and leave for %v, want %d times and %v", p.entered[other.id], p.left[other.id], entered, left)
		}
	})
}

// farSocket delays each packet that it sends.
type farSocket struct{ net.PacketConn }

func (s farSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	time.Sleep(5 * time.Millisecond)
	return s.PacketConn.WriteTo(packet, to)
}

func (farSocket) SetReadBuffer(int) error  { return nil }
func (farSocket) SetWriteBuffer(int) error { return nil }
