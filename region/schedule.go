package region

import (
	"fmt"
	"time"
)

// Times returns the first moment of a schedule that is later than after. [Daily], [Weekly] and [Every] make the usual ones.
// It must depend only on its argument.
type Times func(after time.Time) time.Time

// Daily is each day at that time in a zone, such as time.UTC. It comes once also on a day on which the clocks change.
func Daily(hour, minute int, zone *time.Location) Times {
	return onDays(hour, minute, zone, func(time.Weekday) bool { return true })
}

// Weekly is [Daily] on one day of the week.
func Weekly(day time.Weekday, hour, minute int, zone *time.Location) Times {
	if day < time.Sunday || day > time.Saturday {
		return nil
	}
	return onDays(hour, minute, zone, func(d time.Weekday) bool { return d == day })
}

// Every is at each whole multiple of a second or more in UTC: Every(time.Hour) is on the hour.
func Every(period time.Duration) Times {
	if period < time.Second {
		return nil
	}
	return func(after time.Time) time.Time { return after.Truncate(period).Add(period) }
}

// onDays returns nil for a time that no clock shows, which Schedule reports.
func onDays(hour, minute int, zone *time.Location, wanted func(time.Weekday) bool) Times {
	if hour < 0 || hour > 23 || minute < 0 || minute > 59 || zone == nil {
		return nil
	}
	return func(after time.Time) time.Time {
		year, month, day := after.In(zone).Date()
		for ; ; day++ {
			weekday := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Weekday()
			if at := time.Date(year, month, day, hour, minute, 0, 0, zone); wanted(weekday) && at.After(after) {
				return at
			}
		}
	}
}

// Schedule runs fn by the wall clock, within a second after each of the times, and gives it that time. If any have
// passed while the server was down, it runs once, for the last of them. The world remembers each schedule by its name,
// and a new one waits for its next time. fn runs without an entity, as a global's handler does: it can spawn,
// broadcast, announce and call. If it has a fault, that is undone and tried again a second later.
//
// It is for the main space: see [Space.Schedule].
func (g *Game) Schedule(name string, times Times, fn func(c *Ctx, due time.Time)) {
	g.Main().Schedule(name, times, fn)
}

// Schedule is [Game.Schedule] for this space. For an instanced one it runs in each instance that then exists.
func (s *Space) Schedule(name string, times Times, fn func(c *Ctx, due time.Time)) {
	g := s.game
	var taken []string
	for _, other := range g.schedules {
		if other.space == s.Name() {
			taken = append(taken, other.name)
		}
	}
	if g.checkName("schedule", name, taken); times == nil {
		g.failf("the schedule %q has no times: give an hour from 0 to 23, a minute from 0 to 59 and a zone, or a period of a second or more", name)
	}
	g.schedules = append(g.schedules, schedule{s.Name(), name, times, fn})
}

type schedule struct {
	space, name string
	times       Times
	run         func(c *Ctx, due time.Time)
}

// scheduleLog is a global, and so is stored, replayed and hashed with what the schedules have done.
type scheduleLog struct {
	// Done has the Unix time in milliseconds up to which each schedule has been served.
	Done Map[string, int64]
}

func (g *Game) declareSchedules() {
	const name = "(schedules)"
	if len(g.schedules) == 0 {
		g.DropGlobal(name)
		return
	}
	log := NewGlobal[scheduleLog](g, name)
	// Rounded up to whole ticks, a second could hold two times of a schedule, and the first would be skipped.
	tick := g.program.rules.Period
	for _, s := range g.schedules {
		log.Every(max(time.Second.Truncate(tick), tick), s.serve)
	}
}

func (s schedule) serve(c *Ctx, log *scheduleLog) {
	if c.region.rules.Space.Name != s.space {
		return
	}
	done, known := log.Done.Get(s.name)
	if !known {
		log.Done.Set(s.name, c.Now().UnixMilli())
		return
	}
	if due, isDue := s.lastUpTo(time.UnixMilli(done).UTC(), c.Now()); isDue {
		log.Done.Set(s.name, due.Add(time.Millisecond-1).UnixMilli())
		s.run(c, due)
	}
}

// lastUpTo returns the last of the times that are later than after and not later than now.
func (s schedule) lastUpTo(after, now time.Time) (last time.Time, found bool) {
	for next := s.times(after); !next.After(now); after, next = next, s.times(next) {
		if !next.After(after) {
			panic(fmt.Sprintf("the schedule %q gives %v as its first time after %v", s.name, next, after))
		}
		last, found = next, true
		// It skips half of a long downtime at once, if there is a time in the other half.
		if middle := next.Add(now.Sub(next) / 2); !s.times(middle).After(now) {
			next = middle
		}
	}
	return last, found
}
