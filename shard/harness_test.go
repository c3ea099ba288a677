package shard_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only bounds a hang, so it is generous to a loaded machine.
const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// settings are those of a quick world whose four regions meet on the axes.
func settings(t *testing.T) config.Config {
	cfg := config.Default()
	cfg.World.Tick, cfg.World.Regions, cfg.World.CommandQueue = 10*time.Millisecond, "2x2", 1024
	cfg.Server.Listen, cfg.Admin.Listen, cfg.Store.Data = "127.0.0.1:0", "127.0.0.1:0", t.TempDir()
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

// journal keeps a server's log.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, string(line))
	return len(line), nil
}

func (j *journal) with(text string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.lines), func(line string) bool { return !strings.Contains(line, text) })
}

type server struct {
	launch.Server
	t      *testing.T
	admin  *adminapi.Client
	log    journal
	closed sync.Once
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
	program, err := tickio.Compile("yard", cfg.Settings(), define)
	must(t, err)
	s := &server{t: t}
	log := slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if s.Server, err = launch.Start(bounded(t), cfg, program, log, extras); err != nil {
		return nil, err
	}
	s.admin = adminapi.NewClient(s.AdminAddr().String(), "")
	t.Cleanup(s.stop)
	return s, nil
}

// close stops the server the first time that it is called, and returns how that went.
func (s *server) close() (err error) {
	s.closed.Do(func() { err = s.Close() })
	return err
}

func (s *server) stop() {
	if err := s.close(); err != nil {
		s.t.Errorf("closing the server: %v", err)
	}
}

func (s *server) get(path string) (status int, body string) {
	s.t.Helper()
	response, err := http.Get("http://" + s.AdminAddr().String() + path)
	must(s.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(data)
}

func (s *server) metric(series string) float64 {
	s.t.Helper()
	_, body := s.get("/metrics")
	_, rest, _ := strings.Cut(body, "\nworldmesh_"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		s.t.Fatalf("/metrics has no %s", series)
	}
	return value
}

func (s *server) refusals(reason string) float64 {
	s.t.Helper()
	return s.metric(`refusals_total{reason="` + reason + `"}`)
}

func (s *server) saves() float64 { return s.metric(`store_seconds_count{operation="save"}`) }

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
	eventually(p.t, what, func() (ok bool) {
		p.t.Helper()
		p.Do(func(r *client.Replica) { ok = done(r) })
		if err := p.Err(); !ok && err != nil {
			p.t.Fatalf("disconnected while waiting until %s: %v", what, err)
		}
		return ok
	})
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
