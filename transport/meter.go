package transport

import (
	"time"
)

// meter detects a flood. It reads the clock only once for each second's allowance, so it costs an
// honest client nothing. One goroutine may use it.
type meter struct {
	perSecond, count int
	since            time.Time
}

const (
	// A client may send minFlood datagrams, and as many messages, a second, or floodPerTick a tick
	// if that is more. The tick takes far fewer, so this only saves the work of refusing the rest.
	minFlood, floodPerTick = 1000, 16
)

func (s *server) newMeter() meter {
	return meter{perSecond: max(minFlood, int(floodPerTick*time.Second/s.options.Tick)), since: time.Now()}
}

func (m *meter) allow() bool {
	if m.count++; m.count <= m.perSecond {
		return true
	}
	started := m.since
	m.count, m.since = 0, time.Now()
	return m.since.Sub(started) >= time.Second
}
