package sim

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
)

// faultInjector makes the faults of a cluster. They come in rounds, after each of which it must heal.
//
// A mild round is one fault that must not cost a tick, perhaps while a node drains and comes back.
// A harsh one is several faults of any kind, which overlap with each other and with the recovery.
type faultInjector struct {
	*simulator
	harsh bool
	// until is when the last fault ends.
	until time.Duration
	// ended is set once there will be no more.
	ended bool
}

// target is where a fault strikes. other is the far end, if it needs one.
type target struct {
	victim, other *machine
	// unsent and onWire say what becomes of the frames of a victim that crashes: all are lost, or
	// all arrive. Without either, some do.
	unsent, onWire bool
}

type fault struct {
	name   string
	inject func(s *faultInjector, at target)
}

var mildFaults = append([]fault{
	{"short pause", func(s *faultInjector, at target) { s.pause(at.victim, s.short()) }},
	{"slow node", func(s *faultInjector, at target) { s.pause(at.victim, s.long()) }},
	{"false report of death", func(s *faultInjector, at target) { s.deny(at.victim, s.long()) }},
	{"short partition", func(s *faultInjector, at target) { s.partition(at, s.short(), s.oneIn(2)) }},
	{"lag", (*faultInjector).lag},
	{"store outage", func(s *faultInjector, _ target) { s.cutStore(s.machines, s.long()) }},
	{"store outage for one", func(s *faultInjector, at target) { s.cutStore([]*machine{at.victim}, s.long()) }},
	{"lost answers", (*faultInjector).loseAnswers},
	{"store rolled back", func(s *faultInjector, _ target) { s.store.rollBack(s.now - s.upTo(s.timeout)); s.checker.storeForgot() }},
}, mildJournalFaults...)

var harshFaults = append([]fault{
	{"crash", (*faultInjector).crash},
	{"crash of the leader", func(s *faultInjector, at target) { at.victim = s.leader(at.victim); s.crash(at) }},
	{"crash of several", func(s *faultInjector, at target) { s.crashMany(at, 2) }},
	{"crash of all", func(s *faultInjector, at target) { s.crashMany(at, 1) }},
	{"power cut", (*faultInjector).cutPower},
	{"long pause", func(s *faultInjector, at target) { s.pause(at.victim, membership.Patience(s.timeout)+s.short()) }},
	{"pause taken for death", func(s *faultInjector, at target) { s.deny(at.victim, s.long()); s.pause(at.victim, s.short()) }},
	{"one-way partition", func(s *faultInjector, at target) { s.partition(at, s.long(), false) }},
	{"two-way partition", func(s *faultInjector, at target) { s.partition(at, s.long(), true) }},
	{"isolation", (*faultInjector).isolate},
	{"broken connection", (*faultInjector).breakConnection},
}, harshJournalFaults...)

// short is less than the failure timeout, even after a heartbeat's interval and its way.
func (s *faultInjector) short() time.Duration { return s.between(s.timeout/8, s.timeout*7/8) }
func (s *faultInjector) long() time.Duration  { return s.between(s.timeout, 3*s.timeout) }

// lasts notes that a fault goes on for that long, and returns its end.
func (s *faultInjector) lasts(d time.Duration) time.Duration {
	s.until = max(s.until, s.now+d)
	return s.now + d
}

// proceed starts the next round once the last has healed, and ends the run after the last.
func (s *faultInjector) proceed() {
	s.trigger.expire()
	switch e := s.checker.healed(); {
	case e == nil:
	case s.ended:
		s.over = s.checker.settled(e)
	case s.ticks >= s.options.Ticks:
		s.ended, s.harsh = true, false
		s.lasts(0)
		for _, e := range s.timelines(e) {
			e.healed = e.begun + 1
		}
		s.ledger.compare(e)
	case s.oneIn(3):
		if s.hasSpaces() {
			s.ledger.compare(e)
		}
		s.startRound()
	default:
		s.harsh = false
	}
}

func (s *faultInjector) startRound() {
	s.harsh = !s.oneIn(3)
	s.lasts(0)
	s.log.Info("a round of faults begins", "harsh", s.harsh)
	faults, harsh := mildFaults, harshFaults
	if s.hasSpaces() { // its only remedy is to accept the loss, and the checkers follow that in one space alone
		harsh = slices.DeleteFunc(slices.Clone(harsh), func(f fault) bool { return f.name == differingHash })
	}
	if s.harsh {
		faults = harsh
	}
	first := pick(&s.timeline, faults)
	inject := func(at target) {
		s.inject(first, at)
		for s.harsh && s.oneIn(2) {
			next := pick(&s.timeline, pick(&s.timeline, [][]fault{mildFaults, harsh, {{"drain", (*faultInjector).drain}}}))
			s.schedule(s.lasts(s.upTo(2*s.timeout)), nil, func() { s.inject(next, s.anywhere()) })
		}
	}
	if s.oneIn(4) {
		inject(s.anywhere())
		return
	}
	if s.hasSpaces() && s.oneIn(3) {
		s.aim(pick(&s.timeline, moveAims), inject)
		return
	}
	s.aim(pick(&s.timeline, aims), inject)
}

// aim sets the trigger, and brings its step about if that does not come by itself.
func (s *faultInjector) aim(aim aim, inject func(target)) {
	switch recovers := aim.step == duringRecovery || aim.step == duringSeal; {
	case recovers && s.harsh:
		s.inject(harshFaults[0], s.anywhere())
	case recovers:
		aim.step = duringCheckpoint
	case aim.step == duringJoin, aim.step == duringDrain, aim.migration:
		s.inject(fault{"drain", (*faultInjector).drain}, s.anywhere())
	}
	s.trigger.set(aim, inject)
}

func (s *faultInjector) anywhere() target { return target{victim: pick(&s.timeline, s.machines)} }

func (s *faultInjector) inject(f fault, at target) {
	for at.other == nil || at.other == at.victim && len(s.machines) > 1 {
		at.other = pick(&s.timeline, s.machines)
	}
	s.counts.Faults[f.name]++
	s.log.Info("fault: "+f.name, "at", at.victim.name, "other", at.other.name)
	s.lasts(0)
	f.inject(s, at)
}

func (s *faultInjector) leader(otherwise *machine) *machine {
	for _, m := range s.machines {
		if t := m.process.runtime; t != nil && t.current() && t.leads() {
			return m
		}
	}
	return otherwise
}

func (s *faultInjector) drain(at target) { at.victim.process.node.Stop() }

func (s *faultInjector) crash(at target) {
	if p := at.victim.process; !p.dead {
		p.log.Info("the node crashes")
		p.exit(s.upTo(2*s.timeout), func(c *nodeLink) int {
			switch {
			case at.unsent || c.heldUntil() > s.now:
				return 0
			case at.onWire:
				return len(c.queue)
			}
			return s.random.IntN(len(c.queue) + 1)
		})
	}
}

// cutPower is a crash of which no kernel is left to tell.
func (s *faultInjector) cutPower(at target) {
	if p := at.victim.process; !p.dead {
		p.vanished = true
		s.crash(at)
	}
}

// deny tells all others that a machine's process has ended, as a firewall does that resets connections.
func (s *faultInjector) deny(victim *machine, d time.Duration) {
	for _, m := range s.machines {
		c := m.nodeLinks[victim.index]
		c.deniedAt, c.deniedUntil = s.now, s.lasts(d)
	}
}

// crashMany crashes both ends, and one in so many of the others.
func (s *faultInjector) crashMany(at target, oneIn int) {
	s.crash(at)
	for _, m := range s.machines {
		if m == at.other || s.oneIn(oneIn) {
			s.crash(target{victim: m})
		}
	}
}

func (s *faultInjector) pause(m *machine, d time.Duration) {
	if p := m.process; !p.dead {
		p.pausedUntil = max(p.pausedUntil, s.lasts(d))
	}
}

// partition cuts one link, or else all that lead from the victim's side to the other's or back.
func (s *faultInjector) partition(at target, d time.Duration, bothWays bool) {
	near, far := []*machine{at.victim}, []*machine{at.other}
	if !s.oneIn(3) {
		for _, m := range s.machines {
			if m != at.victim && m != at.other && s.oneIn(3) {
				near = append(near, m)
			} else if m != at.victim {
				far = append(far, m)
			}
		}
	}
	if s.oneIn(2) {
		near, far = far, near
	}
	s.cut(near, far, d)
	if bothWays {
		s.cut(far, near, d)
	}
}

func (s *faultInjector) cut(from, to []*machine, d time.Duration) {
	for _, a := range from {
		for _, b := range to {
			c := a.nodeLinks[b.index]
			c.cutUntil = max(c.cutUntil, s.lasts(d))
		}
	}
}

// isolate cuts a machine off from all else, the store included.
func (s *faultInjector) isolate(at target) {
	alone, d := []*machine{at.victim}, s.long()
	s.cut(alone, s.machines, d)
	s.cut(s.machines, alone, d)
	s.cutStore(alone, d)
}

// breakConnection loses what is under way, and what is sent for longer than a region can stall.
func (s *faultInjector) breakConnection(at target) {
	c := at.victim.nodeLinks[at.other.index]
	c.queue, c.brokenUntil = nil, s.lasts(s.between(s.timeout*5/8, s.timeout*3/4))
}

// lag slows about half of the links by some ticks, so that frames overtake those on others.
func (s *faultInjector) lag(at target) {
	until := s.lasts(s.between(s.timeout, 5*s.timeout))
	for _, m := range s.machines {
		for _, c := range m.nodeLinks {
			if m == at.victim && c.to == at.other || s.oneIn(2) {
				c.laggingUntil = max(c.laggingUntil, until)
			}
		}
	}
}

func (s *faultInjector) cutStore(machines []*machine, d time.Duration) {
	for _, m := range machines {
		m.storeDownUntil = max(m.storeDownUntil, s.lasts(d))
	}
}

func (s *faultInjector) loseAnswers(target) {
	until := s.lasts(s.long())
	for _, m := range s.machines {
		m.answersLostUntil = max(m.answersLostUntil, until)
	}
}
