package region_test

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type raids struct{ Due []int64 }

// defineRaids notes each run of a schedule in a global.
func defineRaids(times region.Times) func(*region.Game) error {
	return func(g *region.Game) error {
		log, raid := region.NewGlobal[raids](g, "raids"), region.NewEvent[int64](g, "raid")
		region.OnGlobalEvent(log, raid, func(_ *region.Ctx, r *raids, _ region.ID, due int64) { r.Due = append(r.Due, due) })
		g.Space("cave", region.SpaceOptions{})
		if times != nil {
			g.Schedule("raid", times, func(c *region.Ctx, due time.Time) { raid.SendToGlobal(c, log, due.Unix()) })
		}
		return defineFarm(g)
	}
}

func wantRaids(t *testing.T, w *regiontest.World, want ...string) {
	t.Helper()
	w.Step(100)
	var got []string
	for _, due := range regiontest.Global[raids](w, "raids").Due {
		got = append(got, time.Unix(due, 0).UTC().Format("Jan 2 15:04"))
	}
	equal(t, "the raids", fmt.Sprint(got), fmt.Sprint(want))
}

var beforeEight = time.Date(2031, time.May, 4, 19, 59, 55, 0, time.UTC)

func TestAScheduleRunsOnceForEachTimeAndOnceForADowntime(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		options.Start = beforeEight
		define := defineRaids(region.Daily(20, 0, time.UTC))
		w := regiontest.New(t, define, options)
		wantRaids(t, w)
		wantRaids(t, w, "May 4 20:00")
		wantRaids(t, w.In(region.Location{Space: "cave"}))

		w = w.RestartAfter(time.Minute, define)
		wantRaids(t, w, "May 4 20:00")
		w = w.RestartAfter(-time.Minute-15*time.Second, define)
		w.Step(300)
		wantRaids(t, w, "May 4 20:00")
		w = w.RestartAfter(73*time.Hour, define)
		wantRaids(t, w, "May 4 20:00", "May 7 20:00")
		wantRaids(t, w.RestartAfter(48*time.Hour, defineRaids(nil)), "May 4 20:00", "May 7 20:00")
	})
}

func TestAScheduleCatchesUpOnYearsOfSecondsAtOnce(t *testing.T) {
	calls, second := 0, region.Every(time.Second)
	define := defineRaids(func(after time.Time) time.Time { calls++; return second(after) })
	w := regiontest.New(t, define, regiontest.Options{Settings: map[string]string{"world.regions": "1x1"}})
	w.Step(40)
	w.RestartAfter(10*365*24*time.Hour, define).Step(40)
	if calls < 20 || calls > 200 {
		t.Errorf("the times were asked for %d times", calls)
	}
}

func TestAScheduleSkipsNoSecondIfTheTickDoesNotDivideOne(t *testing.T) {
	options := regiontest.Options{Settings: map[string]string{"world.regions": "1x1", "world.tick": "60ms"}}
	w := regiontest.New(t, defineRaids(region.Every(time.Second)), options)
	w.Step(1100)
	due := regiontest.Global[raids](w, "raids").Due
	if len(due) < 60 || due[len(due)-1]-due[0] != int64(len(due)-1) {
		t.Errorf("it has run for %v", due)
	}
}

func TestDailyComesOnceOnEveryDayOfAYearWithSummerTime(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "America/New_York", "Pacific/Auckland"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, hour := range []int{0, 1, 2, 23} {
			daily, count := region.Daily(hour, 30, zone), 0
			for at := daily(time.Date(2031, 1, 1, 0, 0, 0, 0, zone)); at.Year() == 2031; at = daily(at) {
				count++
			}
			equal(t, fmt.Sprintf("the days with %d:30 in %s", hour, name), count, 365)
		}
	}
	equal(t, "the next Saturday", region.Weekly(time.Saturday, 8, 0, time.UTC)(beforeEight), time.Date(2031, time.May, 10, 8, 0, 0, 0, time.UTC))
}
