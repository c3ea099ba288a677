package socket

import (
	"testing"
	"time"
)

func TestReaderStopsYieldingWhenTheCoresAreBusy(t *testing.T) {
	for took, want := range map[time.Duration]int{100 * time.Microsecond: 50, 20 * time.Millisecond: 1} {
		var y yielder
		yields := 0
		for range 100 {
			y.packets += readGroup / 2
			y.beforeRead(func() time.Duration {
				yields++
				return took
			})
		}
		if yields != want {
			t.Errorf("with yields of %s, 50 groups of packets took %d of them, want %d", took, yields, want)
		}
	}
}
