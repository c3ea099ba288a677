package main

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// The usual size of a world in BenchmarkOperations.
const usualCharacters, usualEntities, usualPlayers = 10_000, 5_000, 20

// BenchmarkOperations takes a server through its life, as players and operators would, and reports the milliseconds
// that each step has taken. Run it with -benchtime 1x.
func BenchmarkOperations(b *testing.B) {
	record := citizenRecord(b)
	for _, kind := range []string{"embedded", "redis"} {
		for _, scale := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dx", kind, scale), func(b *testing.B) {
				for b.Loop() {
					o := &operations{B: b, scale: scale, redis: kind == "redis"}
					o.fill(record)
					o.play()
					o.administer()
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// operations is one run. It belongs to the benchmark's goroutine.
type operations struct {
	*testing.B
	scale int
	redis bool

	shell   *shell
	server  *server
	players []*traveller
}

func newRealm(b *testing.B, env ...string) *shell {
	return newShell(b, append(env, asRealm+"=1", "WORLDMESH_ADMIN_TOKEN="+adminToken, "WORLDMESH_LOG_LEVEL=error")...)
}

// citizenRecord returns a character as the game stores it.
func citizenRecord(b *testing.B) []byte {
	sh := newRealm(b)
	s := sh.serve()
	must(b, s.enter(client.Options{Guest: "model"}).Logout(bounded(b)))
	s.interrupt()
	db, err := backend.OpenReader(bounded(b), backend.Options{Folder: filepath.Join(sh.dir, "data")})
	must(b, err)
	records, err := db.ReadCharacters(bounded(b), []string{"model"})
	must(b, err)
	must(b, db.Close())
	return records[0]
}

func storeCopies(b *testing.B, db store.Store, record []byte, count int) {
	writes := make([]store.Write, 5000)
	for first := 0; first < count; first += len(writes) {
		for i := range writes {
			writes[i] = store.Write{Lease: store.Lease{Name: fmt.Sprintf("player%06d", first+i), Fence: 1, Holder: "benchmark"}, Seq: 1, Data: record}
		}
		_, err := db.Save(b.Context(), writes)
		must(b, err)
	}
}

// emptyStore returns a shell with a store of its own.
func (o *operations) emptyStore() (*shell, backend.Options) {
	options := backend.Options{Prefix: "worldmesh:", Log: slog.New(slog.DiscardHandler)}
	if o.redis {
		options.Redis = redistest.Start(o).URL
	}
	sh := newRealm(o.B, "WORLDMESH_STORE_REDIS="+options.Redis, fmt.Sprint("WORLDMESH_GAME_DEER=", o.scale*usualEntities))
	options.Folder = filepath.Join(sh.dir, "data")
	return sh, options
}

func (o *operations) fill(record []byte) {
	var options backend.Options
	o.shell, options = o.emptyStore()
	db, err := backend.Open(bounded(o), options)
	must(o, err)
	storeCopies(o.B, db, record, o.scale*usualCharacters)
	must(o, (&account.Registry{Store: db}).Index(bounded(o), nil))
	must(o, db.Close())
	o.once("start-of-a-new-build", func() { o.server = o.shell.serve("--record", "run.rec") }) // which tries every character
	eventually(o, "the deer are there", func() bool { return o.server.metric(`worldmesh_entities{kind="deer"}`) > 0 })
}

func (o *operations) report(name string, took time.Duration) {
	o.ReportMetric(float64(took)/float64(time.Millisecond), name+"-ms")
}

func (o *operations) once(name string, step func()) {
	began := time.Now()
	step()
	o.report(name, time.Since(began))
}

// command times a whole process.
func (o *operations) command(name string, sh *shell, args ...string) {
	o.once(name, func() { sh.succeeds(args...) })
}

// each has all players take a step within a quarter of a second, which spreads them over the phases of a tick and of
// the server's timers, and reports the median.
func (o *operations) each(name string, step func(*traveller) error) {
	const window = 250 * time.Millisecond
	times, errs := make([]time.Duration, len(o.players)), make([]error, len(o.players))
	var all sync.WaitGroup
	for i, p := range o.players {
		all.Go(func() {
			time.Sleep(window * time.Duration(i) / time.Duration(len(o.players)))
			began := time.Now()
			errs[i] = step(p)
			times[i] = time.Since(began)
		})
	}
	all.Wait()
	for _, err := range errs {
		must(o, err)
	}
	slices.Sort(times)
	o.report(name, times[len(times)/2])
}

func (o *operations) play() {
	admin := adminapi.NewClient(o.server.Admin, adminToken)
	defer admin.Close()
	for i := range o.scale * usualPlayers {
		o.players = append(o.players, &traveller{server: o.server, name: fmt.Sprint("citizen", i)})
	}
	pay := func(c adminapi.Command) error {
		c.Name, c.Key, c.Request = "pay", c.To+c.Record, []byte("1")
		_, _, err := admin.Command(bounded(o), c)
		return err
	}
	o.each("first-login", (*traveller).login)
	o.each("command", func(p *traveller) error { return pay(adminapi.Command{To: p.name}) })
	o.each("logout", (*traveller).logout)
	o.each("record", func(p *traveller) error { return pay(adminapi.Command{Record: "guild/" + p.name}) })
	o.each("login", (*traveller).login)
	o.each("move-to-instance", func(p *traveller) error { return p.travel(region.Location{Space: "crypt", Instance: p.name}) })
	o.each("move-to-map", func(p *traveller) error { return p.travel(region.Location{Space: "desert"}) })
}

func (o *operations) administer() {
	sh, at := o.shell, "--admin="+o.server.Admin
	o.once("map", func() { o.server.get(adminapi.PathScene) })
	o.command("audit", sh, "audit", at)
	o.command("backup", sh, "backup", "world.backup", at)
	o.once("stop", o.server.interrupt)
	o.command("saves-check", sh, "saves", "check")
	o.once("start", func() { o.server = sh.serve() })
	o.server.kill()

	began := time.Now()
	ticks := sh.replay("run.rec").Ticks
	o.report("replay-of-100-ticks", time.Since(began)*100/time.Duration(ticks))

	other, _ := o.emptyStore()
	o.command("restore", other, "restore", filepath.Join(sh.dir, "world.backup"))
}

// traveller is a player whose methods return as soon as they see their avatar. One goroutine at a time may use it.
type traveller struct {
	server *server
	name   string
	client *client.Client
	// seen gets a value each time that the avatar has appeared in another.
	seen chan struct{}
}

func (p *traveller) login() (err error) {
	var last region.Location
	seen := make(chan struct{}, 8)
	p.seen = seen
	p.client, err = p.server.dial(client.Options{Guest: p.name, Handlers: client.Handlers{Snapshot: func(r *client.Replica) {
		var now region.Location
		if now.Space, now.Instance = r.Space(); r.Self() != nil && now != last {
			last = now
			seen <- struct{}{}
		}
	}}})
	if err != nil {
		return err
	}
	return p.arrive()
}

func (p *traveller) arrive() error {
	select {
	case <-p.seen:
		return nil
	case <-p.client.Done():
		return fmt.Errorf("%s has lost the connection: %w", p.name, p.client.Err())
	case <-time.After(patience):
		return fmt.Errorf("%s has not arrived", p.name)
	}
}

func (p *traveller) logout() error { return p.client.Logout(bounded(p.server.t)) }

func (p *traveller) travel(to region.Location) error {
	if err := p.client.Send("travel", to); err != nil {
		return err
	}
	return p.arrive()
}
