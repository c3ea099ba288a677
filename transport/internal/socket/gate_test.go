package socket

import (
	"testing"
	"time"
)

const period = 33 * time.Millisecond

// reads plays a reader whose clients send that many packets a tick, each of which takes cost to
// handle, and returns how long before its tick each read of the last tick began.
func reads(packets, capacity int, cost time.Duration) (leads []time.Duration, openEnded bool) {
	epoch := time.Unix(1000, 0)
	next := func(after time.Time) time.Time { return after.Add(period - after.Sub(epoch)%period) }
	g := gate{nextTick: next, capacity: func() int { return capacity }}
	end := epoch.Add(100 * period)
	for now, read := epoch, 0; now.Before(end); {
		if end.Sub(now) < period {
			leads = append(leads, end.Sub(now))
		}
		arrived := int(now.Sub(epoch) * time.Duration(packets) / period)
		g.packets += arrived - read
		now, read = now.Add(time.Duration(arrived-read)*cost), arrived
		pause := g.drained(now)
		if openEnded = pause == 0; openEnded {
			pause = period / time.Duration(packets)
		}
		now = now.Add(pause)
	}
	return leads, openEnded
}

func TestAQuietSocketIsReadAtOnce(t *testing.T) {
	if _, openEnded := reads(50, 1000, 10*time.Microsecond); !openEnded {
		t.Fatal("50 packets a tick were held back")
	}
}

func TestABusySocketIsReadInOneBurstThatEndsBeforeTheTick(t *testing.T) {
	leads, _ := reads(500, 5000, 10*time.Microsecond)
	if len(leads) != 1 || leads[0] < 6*time.Millisecond || leads[0] > 7*time.Millisecond {
		t.Fatalf("a burst of 5 ms began %v before the tick", leads)
	}
}

func TestASmallBufferIsReadBeforeItOverflows(t *testing.T) {
	leads, _ := reads(500, 90, time.Microsecond)
	for i := 1; i < len(leads); i++ {
		if waiting := int((leads[i-1] - leads[i]) * 500 / period); waiting > 90 {
			t.Fatalf("%d packets waited in a buffer for 90: %v", waiting, leads)
		}
	}
	if len(leads) < 6 {
		t.Fatalf("the socket was read only at %v", leads)
	}
}
