package link

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/network"
)

func TestAPauseLosesNothingAndEndsPromptly(t *testing.T) {
	faults := map[string]func(w *testNetwork, end time.Time){
		"cut": func(w *testNetwork, end time.Time) { w.lose = func(_, _ int) bool { return time.Now().Before(end) } },
		"one way": func(w *testNetwork, end time.Time) {
			w.lose = func(from, _ int) bool { return from == 1 && time.Now().Before(end) }
		},
		"frozen": func(w *testNetwork, end time.Time) { w.thaw = end },
	}
	for name, fault := range faults {
		for _, ms := range []time.Duration{100, 200, 300, 450, 1500, 20_000} {
			t.Run(fmt.Sprint(name, " for ", ms*time.Millisecond), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var w testNetwork
					a, b := w.pair(t)
					sent := 0
					send := func(size int) {
						a.Send(2, ticks, numbered(sent, size))
						b.Send(1, ticks, numbered(sent, size))
						sent++
					}
					send(5000)
					time.Sleep(time.Second)
					end := time.Now().Add(ms * time.Millisecond)
					w.set(func() { fault(&w, end) })
					send(300_000) // it fills the congestion window, so heartbeats cannot serve as probes
					for time.Now().Before(end) {
						send(10)
						time.Sleep(min(100*time.Millisecond, time.Until(end)))
					}
					a.expect(t, sent)
					b.expect(t, sent)
					if late := time.Since(end); late > 220*time.Millisecond || ms > 400 && late > 100*time.Millisecond {
						t.Errorf("the link caught up %v after the pause", late)
					}
				})
			})
		}
	}
}

func TestALinkThatKeepsPausingLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w testNetwork
		a, b := w.pair(t)
		// Connect first. After a lost path probe quic-go may spin until a timer, which fake time never reaches.
		time.Sleep(time.Second)
		losses, sizes, start := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, 2)), time.Now()
		w.set(func() {
			w.lose = func(_, _ int) bool {
				return time.Since(start)%time.Second > 300*time.Millisecond || losses.IntN(20) == 0
			}
		})
		const count = 400
		for i := range count {
			a.Send(2, ticks, numbered(i, sizes.IntN(1<<sizes.IntN(18))))
			time.Sleep(33 * time.Millisecond)
		}
		b.expect(t, count)
	})
}

func TestAPeerThatHasForgottenGetsNoFrameTwiceOrInPart(t *testing.T) {
	for _, restart := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var w testNetwork
			a, b := w.pair(t)
			a.Send(2, ticks, numbered(0, 5000))
			b.expect(t, 1)
			w.set(func() { w.lose = func(_, _ int) bool { return true } })
			a.Send(2, ticks, numbered(1, 4*maxBlock))
			had := 1
			if restart {
				w.set(func() { w.lose = func(from, _ int) bool { return from == 1 } })
				must(t, b.Close())
				b, had = w.start(t, 2, secret, network.LinkVersion), 0
			} else {
				time.Sleep(2 * idleTimeout)
			}
			time.Sleep(time.Second)
			a.Send(2, ticks, numbered(2, 5000))
			w.set(func() { w.lose = nil })
			time.Sleep(dialTimeout)
			frames := b.received()[had:]
			if len(frames) != 1 || !bytes.Equal(frames[0], numbered(2, 5000)) {
				for _, frame := range frames {
					t.Errorf("got frame %d", binary.LittleEndian.Uint64(frame))
				}
				t.Errorf("restart %v: want only frame 2", restart)
			}
		})
	}
}
