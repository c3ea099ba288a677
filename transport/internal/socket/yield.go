package socket

import (
	"runtime"
	"time"
)

const (
	// readGroup is how many packets are handed out before their connections get to run, which is
	// then while the packets are still in the cache.
	readGroup = 16
	// longYield shows that the cores have a queue of other work. A reader that went on yielding to
	// it would let the socket overflow, and a client waits seconds to repeat a lost login.
	longYield = 5 * time.Millisecond
)

// yielder decides when a socket's reader lets other goroutines run. Its zero value is right for
// an empty socket.
type yielder struct {
	packets int
	behind  bool
}

// beforeRead calls yield, which returns how long it took, if it is the others' turn.
func (y *yielder) beforeRead(yield func() time.Duration) {
	if y.packets >= readGroup && !y.behind {
		y.packets, y.behind = 0, yield() > longYield
	}
}

func timedYield() time.Duration {
	started := time.Now()
	runtime.Gosched()
	return time.Since(started)
}
