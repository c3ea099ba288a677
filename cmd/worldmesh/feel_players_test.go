package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

// The feel measurement plays the reference game on a bad link. Walkers roam around the corner of
// four regions, and pairs of fighters run along either side of a border and attack each other.
const (
	feelRoundTrip = 150 * time.Millisecond
	feelLoss      = 0.05

	feelWalkers, feelFighters, feelAttacksEach = 10, 40, 25
	// With this much health and a damage of 1, nobody dies, and lost health counts hits.
	feelHealth = 10000
)

// feelConfig leaves walking, the attack's shape and timing, and the obstacles as they ship.
func feelConfig(rewind bool) string {
	return fmt.Sprintf(`[world]
regions = "2x2"
[game]
spawn_points = []
units = []
[game.combat]
health = %d
damage = 1
rewind = %t
`, feelHealth, rewind)
}

// feelPlayer knows nothing but its own replica. One goroutine at a time may use it.
type feelPlayer struct {
	name   string
	random *rand.Rand
	// post is where the player teleports to, and plays around.
	post geom.Vec3
	// A fighter has an opponent, and a lane that runs along the border, on its outward side.
	opponent       *feelPlayer
	along, outward geom.Vec3
	id             client.ID

	rules              game.Rules
	teleported, posted bool
	goal               geom.Vec3
	legEnds, readyAt   int
	// drawn is where the opponent was on the last frames, oldest first.
	drawn [4]geom.Vec3
	aim   geom.Vec3

	ticks, attacks, corrections, hitsTaken int
}

func newFeelPlayers() []*feelPlayer {
	var players []*feelPlayer
	add := func(p *feelPlayer) {
		p.name, p.random = fmt.Sprint("player", len(players)), rand.New(rand.NewPCG(1, uint64(len(players))))
		players = append(players, p)
	}
	for range feelWalkers {
		add(&feelPlayer{post: geom.Vec3{X: 100, Y: 100}})
	}
	for duel := range feelFighters / 2 {
		along := []geom.Vec3{{X: 1}, {Y: 1}, {X: -1}, {Y: -1}}[duel%4]
		// Duels are far enough apart that no blade reaches the next.
		middle, across := along.Scale(float64(3000+2000*(duel/4))), geom.Vec3{X: -along.Y, Y: along.X}
		a := &feelPlayer{post: middle.Add(across.Scale(100)), along: along, outward: across}
		b := &feelPlayer{post: middle.Sub(across.Scale(100)), along: along, outward: across.Scale(-1)}
		a.opponent, b.opponent = b, a
		add(a)
		add(b)
	}
	return players
}

// takePost is called until it reports that the player is at their post and predicting.
func (p *feelPlayer) takePost(view *client.Replica) (bool, error) {
	switch {
	case p.posted || view.Self() == nil:
		return p.posted, nil
	case !p.teleported:
		p.teleported, p.id = true, view.Avatar()
		return false, view.Send(game.InputTeleport, game.Teleport{To: p.post})
	case view.Body().Pos != p.post:
		return false, nil
	}
	p.posted = true
	if err := view.Shared(game.SharedRules, &p.rules); err != nil {
		return false, err
	}
	return true, game.Predict(view)
}

// play draws a frame and sends one tick's control.
func (p *feelPlayer) play(view *client.Replica, now time.Time) error {
	p.ticks++
	p.corrections, p.hitsTaken = view.Stats().Corrections, feelHealth-int(view.Self().Int("Health"))
	self, screen := view.Predicted(), view.ScreenTick(now)
	if p.ticks >= p.legEnds || self.Pos.Dist(p.goal) < 30 {
		p.turn(self.Pos)
	}
	direction := p.goal.Sub(self.Pos)
	facing, attack := direction, false
	if p.opponent != nil {
		attack = p.watch(view, self, screen)
		if p.ticks < p.readyAt {
			facing = p.aim.Sub(self.Pos.Add(self.Vel.Scale(view.Period().Seconds())))
		}
	}
	return view.Send(game.InputControl, game.NewControl(direction, facing.Yaw(), attack))
}

func (p *feelPlayer) turn(pos geom.Vec3) {
	between := func(low, high float64) float64 { return low + (high-low)*p.random.Float64() }
	if p.opponent == nil {
		p.goal = geom.Vec3{X: between(-1800, 1800), Y: between(-1800, 1800)}
		p.legEnds = p.ticks + int(between(15, 60))
		return
	}
	end := between(250, 550)
	if pos.Sub(p.post).Dot(p.along) > 0 {
		end = -end
	}
	p.goal, p.legEnds = p.post.Add(p.along.Scale(end)).Add(p.outward.Scale(between(-50, 100))), p.ticks+90
}

// watch reports whether to attack. A fighter does when the opponent on screen is at full speed,
// and will be in range after the swing if both keep going. The aim is then fixed on that spot:
// an opponent who turns meanwhile may be missed.
func (p *feelPlayer) watch(view *client.Replica, self geom.Body, screen float64) bool {
	opponent := view.Entity(p.opponent.id)
	if opponent == nil {
		return false
	}
	pos, _ := opponent.At(screen)
	copy(p.drawn[:], p.drawn[1:])
	p.drawn[len(p.drawn)-1] = pos
	combat, top := &p.rules.Combat, p.rules.Walk.MaxSpeed
	vel := pos.Sub(p.drawn[0]).Scale(1 / (float64(len(p.drawn)-1) * view.Period().Seconds()))
	lead := pos.Add(vel.Limit(top).Scale(combat.Delay.Seconds()))
	inRange := lead.Dist(self.Pos.Add(self.Vel.Scale(combat.Delay.Seconds()))) <= combat.Range
	if p.attacks == feelAttacksEach || p.ticks < max(p.readyAt, len(p.drawn)) || vel.Len() < 0.95*top || !inRange {
		return false
	}
	// Late inputs can reach the server closer together than they were sent.
	const spareTicks = 4
	p.attacks, p.aim = p.attacks+1, lead
	p.readyAt = p.ticks + int((combat.Delay+combat.Recovery)/view.Period()) + spareTicks
	return true
}

// done reports whether the player has made all their attacks, and the last has long been told.
func (p *feelPlayer) done() bool {
	return p.opponent == nil || p.attacks == feelAttacksEach && p.ticks > p.readyAt+30
}

// feelOwner is what the server says of an avatar: its region, and a number that each handoff raises.
type feelOwner struct {
	region int
	epoch  uint64
}

// feel is the result of a measurement. An attack that the server refuses counts as a miss.
type feel struct {
	walkedTicks, corrections, crossings, attacks, hits int
}

// judgeFeel adds up the players' counts, given their owners before and after they played.
func judgeFeel(players []*feelPlayer, before, after map[string]feelOwner) (feel, error) {
	var f feel
	for _, p := range players {
		if p.opponent == nil {
			f.walkedTicks, f.corrections = f.walkedTicks+p.ticks, f.corrections+p.corrections
			f.crossings += int(after[p.name].epoch - before[p.name].epoch)
			continue
		}
		if after[p.name] != before[p.name] || before[p.name].region == before[p.opponent.name].region {
			return f, fmt.Errorf("%s and %s were not in different regions throughout", p.name, p.opponent.name)
		}
		f.attacks, f.hits = f.attacks+p.attacks, f.hits+p.hitsTaken
	}
	return f, nil
}

func (f feel) correctedPercent() float64 {
	return 100 * float64(f.corrections) / float64(f.walkedTicks)
}

func (f feel) hitPercent() float64 { return 100 * float64(f.hits) / float64(f.attacks) }

func (f feel) String() string {
	return fmt.Sprintf("corrected on %d of %d ticks (%.2f%%) with %d border crossings; %d of %d attacks hit (%.1f%%)",
		f.corrections, f.walkedTicks, f.correctedPercent(), f.crossings, f.hits, f.attacks, f.hitPercent())
}
