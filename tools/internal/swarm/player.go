package swarm

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/botdriver"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

// player is one bot.
type player struct {
	swarm       *Swarm
	name, token string
	// client is set once the bot has joined. Its handlers use driver and sample.
	client *client.Client
	driver *botdriver.Driver
	// disconnects counts the connections that were lost other than by a planned move, and counted
	// is set from one of those until the next login. The client's lock guards both.
	disconnects int
	counted     bool
	// returns counts the times that it has left and come back, and past is what those clients had counted.
	returns int
	past    client.Stats

	// sample is where this bot saw other bots on sampledAt.
	sample    []sighting
	sampledAt client.Tick
	// history is where the server said that this bot was. Other bots read it under mu.
	mu      sync.Mutex
	history [2 * sampleEvery]waypoint
}

type sighting struct {
	of  *player
	pos geom.Vec3
}

type waypoint struct {
	tick client.Tick
	pos  geom.Vec3
	// Each space counts its own ticks.
	space, instance string
}

// sampleEvery is how many ticks lie between two checks of a bot's view against the truth.
const sampleEvery = 32

func (p *player) handlers() client.Handlers {
	return client.Handlers{
		Tick:      p.step,
		Snapshot:  p.measure,
		Confirm:   func(latency time.Duration) { p.swarm.latency.add(latency.Seconds() * 1000) },
		ViewError: func(err error) { p.swarm.note(p, err) },
		Space:     p.forgetPlaces,
		Restart:   p.startAfresh,
		Reconnect: p.startAfresh,
		Disconnect: func(why error) {
			if closed, ok := errors.AsType[*client.CloseError](why); !ok || closed.Code != client.CodeMoved {
				p.countDisconnect(why)
			}
		},
	}
}

func (p *player) countDisconnect(why error) {
	if !p.counted {
		p.disconnects, p.counted = p.disconnects+1, true
		p.swarm.note(p, fmt.Errorf("disconnected: %w", why))
	}
}

// startAfresh forgets a past that may have been rolled back.
func (p *player) startAfresh(r *client.Replica) {
	p.driver, p.counted = nil, false
	p.forgetPlaces(r)
}

// forgetPlaces leaves the brain as it is, so that it goes on in another space.
func (p *player) forgetPlaces(*client.Replica) {
	p.sample = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.history[:])
}

func (p *player) step(r *client.Replica) {
	if options := &p.swarm.options; p.driver == nil {
		p.driver = botdriver.New(options.NewBrain(), options.Pattern, uint64(r.Avatar()), r)
	}
	if err := p.driver.Step(); err != nil {
		p.swarm.note(p, err)
	}
}

// measure finds the error of positions. Each bot is told its own true position on every tick, so
// what one sees of another can be held against that, once both have had the tick.
func (p *player) measure(r *client.Replica) {
	tick := r.Tick()
	space, instance := r.Space()
	p.mu.Lock()
	p.history[int(tick)%len(p.history)] = waypoint{tick, r.Body().Pos, space, instance}
	p.mu.Unlock()
	if tick == p.sampledAt || (tick+client.Tick(r.Avatar()))%sampleEvery != 0 {
		return
	}
	for _, seen := range p.sample {
		seen.of.mu.Lock()
		truth := seen.of.history[int(p.sampledAt)%len(p.history)]
		seen.of.mu.Unlock()
		if truth.tick == p.sampledAt && truth.space == space && truth.instance == instance {
			p.swarm.positionError.add(truth.pos.Dist(seen.pos))
		}
	}
	p.sample, p.sampledAt = p.sample[:0], tick
	for e := range r.Others() {
		if other := p.swarm.playerOf(e.ID); other != nil {
			p.sample = append(p.sample, sighting{other, e.Pos()})
		}
	}
}
