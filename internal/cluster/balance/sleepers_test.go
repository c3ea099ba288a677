package balance_test

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestARegionFullOfSleepersIsRebuiltOnlyOnceTicksGetLong(t *testing.T) {
	// The same world without sleepers is split in both cases: see TestTheLayoutFollowsTheLoadAndThenStaysPut.
	for perPlayer, rebuilt := range map[time.Duration]bool{100 * time.Microsecond: false, 300 * time.Microsecond: true} {
		synctest.Test(t, func(t *testing.T) {
			m, b := startCornerWith(t, true, 25_000, perPlayer)
			time.Sleep(2 * time.Second)
			if changed := m.Layout().Blocks[0].Area() != 64; changed != rebuilt || len(b.Pins()) > 0 {
				t.Errorf("at %v a player the changes are %+v, and the pins %v", perPlayer, b.Changes(), b.Pins())
			}
		})
	}
}
