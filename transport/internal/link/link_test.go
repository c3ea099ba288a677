package link

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/node/network"
)

func TestFramesOfAllSizesArriveInOrderBothWays(t *testing.T) {
	a, b := onLoopback(t), onLoopback(t)
	a.Send(2, ticks, []byte("for an id that is not open"))
	a.Open(2, b.Addr().String())
	a.Open(2, b.Addr().String())
	b.Open(1, a.Addr().String())
	sizes := []int{0, 100, minPacked, 50_000, maxBlock - 8, maxBlock, 3, 9 << 20, 20}
	var total uint64
	for i, size := range sizes {
		frame := numbered(i, size)
		a.Send(2, ticks, frame)
		b.Send(1, ticks, frame)
		clear(frame)
		total += uint64(len(frame))
	}
	a.expect(t, len(sizes))
	b.expect(t, len(sizes))
	out, in := a.Stats(), b.Stats()
	if in.CompressedIn != out.CompressedOut || out.CompressedOut < total/2 || out.CompressedOut > total*6/10 {
		t.Errorf("%d bytes were counted as %+v and %+v", total, out, in)
	}
}

func TestHeartbeatsAndTicksDoNotWaitBehindBulk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w testNetwork
		a, b := w.pair(t)
		b.gate = make(chan struct{})
		// The second fills its stream's window while the receiver is busy with the first.
		a.Send(2, bulk, numbered(4, 2*maxBlock))
		a.Send(2, bulk, numbered(5, 3*streamWindow))
		for i, class := range []stream.Class{control, ticks, control, ticks} {
			a.Send(2, class, numbered(i, 2000))
			time.Sleep(10 * time.Millisecond)
			if got := len(b.received()); got != i+1 {
				t.Errorf("%d of %d frames have come", got, i+1)
			}
			time.Sleep(time.Duration(i/2) * 5 * time.Second)
		}
		must(t, a.Failure(2))
		close(b.gate)
		b.expect(t, 6)
	})
}

func TestListenSaysWhatIsWrong(t *testing.T) {
	if _, err := Listen(network.LinkOptions{Address: "127.0.0.1:0"}); err == nil || !strings.Contains(err.Error(), "cluster.secret") {
		t.Errorf("without a secret: %v", err)
	}
	_, err := Listen(network.LinkOptions{Address: onLoopback(t).Addr().String(), Secret: []byte(secret)})
	if err == nil || !strings.Contains(err.Error(), "--peer") {
		t.Errorf("on a port in use: %v", err)
	}
}

func TestAStrangerGetsNothingInOrOut(t *testing.T) {
	for name, c := range map[string]struct {
		secret  string
		version int
		want    error
	}{"secret": {"another secret", network.LinkVersion, errSecret}, "protocol": {secret, network.LinkVersion + 1, errProtocol}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var w testNetwork
				a, b := w.start(t, 1, secret, network.LinkVersion), w.start(t, 2, c.secret, c.version)
				for _, pair := range [][2]*node{{a, b}, {b, a}} {
					pair[0].Open(7, pair[1].Addr().String())
					pair[0].Send(7, ticks, []byte("hello"))
				}
				time.Sleep(20 * time.Second)
				for _, n := range []*node{a, b} {
					if err := n.Failure(7); !errors.Is(err, c.want) || len(n.received()) > 0 {
						t.Errorf("%d frames arrived, and the failure is %v", len(n.received()), err)
					}
					if log := n.logged(); strings.Count(log, c.want.Error()) != 2 || strings.Contains(log, secret) {
						t.Errorf("want a line for each direction, and no secret:\n%s", log)
					}
				}
			})
		})
	}
}

func TestTheListenerChecksADiallerThatChecksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w testNetwork
		a, b := w.start(t, 1, "another secret", network.LinkVersion), w.start(t, 2, secret, network.LinkVersion)
		a.trust.config.VerifyConnection = nil
		a.Open(2, b.Addr().String())
		a.Send(2, ticks, []byte("hello"))
		time.Sleep(3 * time.Second)
		if err := a.Failure(2); !errors.Is(err, errSecret) || len(b.received()) > 0 {
			t.Errorf("%d frames arrived, and the failure is %v", len(b.received()), err)
		}
	})
}

func TestFramesWaitForAPeerThatStartsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w testNetwork
		a := w.start(t, 1, secret, network.LinkVersion)
		a.Open(2, "127.0.0.1:2")
		a.Open(3, "no port")
		a.peer(2).queues[ticks].limit = 3500
		for i := range 5 {
			a.Send(2, ticks, numbered(i, 1000))
		}
		time.Sleep(dialTimeout + time.Second)
		if err := a.Failure(2); !errors.Is(err, errSilence) || a.Stats().Overflows != 2 {
			t.Errorf("the failure is %v, with %d overflows", err, a.Stats().Overflows)
		}
		if err := a.Failure(3); err == nil || !strings.Contains(err.Error(), "cluster.peer") {
			t.Errorf("a bad address fails with %v", err)
		}
		b := w.start(t, 2, secret, network.LinkVersion)
		b.expect(t, 3)
		a.Send(2, ticks, numbered(3, 3000))
		b.expect(t, 4)
		must(t, a.Failure(2))
	})
}

func TestDropAndCloseSendWhatIsQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w testNetwork
		a, b := w.pair(t)
		a.Send(2, ticks, numbered(0, 1<<20))
		a.Drop(2)
		a.Send(2, ticks, []byte("too late"))
		a.Open(2, b.Addr().String())
		a.Send(2, ticks, numbered(1, 10))
		must(t, a.Close())
		if len(b.received()) != 2 {
			t.Errorf("%d frames had arrived when Close returned", len(b.received()))
		}
		b.expect(t, 2)

		b.Send(1, ticks, []byte("for a node that has gone"))
		b.Drop(1)
		time.Sleep(dropFlush + time.Millisecond)
		b.Links.mu.RLock()
		defer b.Links.mu.RUnlock()
		if len(b.leaving) > 0 {
			t.Errorf("%d senders are left", len(b.leaving))
		}
	})
}
