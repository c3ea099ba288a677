package replication

import (
	"math/bits"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// minBytesPerSecond is the least that a bad connection is cut down to.
	minBytesPerSecond = 4000
	// minBytesPerTick leaves room beside the header, however short a tick is.
	minBytesPerTick = 64
	// burstBytes lets a new view fill in a few ticks, within a new connection's congestion window.
	burstBytes = 6 * protocol.MaxDatagram
	// judgeEvery is how many ticks lie between changes of the rate.
	judgeEvery = 15
	// A connection is congested above this loss, which is more than a merely noisy link has, or
	// when its round trip is this many ticks above its least.
	congestedLoss  = 0.2
	congestedDelay = 5
)

// budget is how many bytes a client may be sent. It backs off when loss or delay show that the
// connection is full, and creeps back up when they do not.
type budget struct {
	// rate is in bytes per tick. credit can be negative, since headers are always sent.
	rate, credit float32
	// spent is the bytes since the rate was last judged.
	spent float32
	// loss is a moving average over datagrams.
	loss float32
	// delay and leastDelay are round trips in ticks, timed on one datagram at a time.
	delay, leastDelay float32
	timedAt           world.Tick
	timedSeq          uint16
}

func perTick(rules *world.Rules, bytesPerSecond int) float32 {
	return max(float32(bytesPerSecond)*float32(rules.Period)/1e9, minBytesPerTick)
}

func newBudget(rules *world.Rules) budget {
	return budget{rate: perTick(rules, rules.MaxBytesPerSecond), credit: burstBytes, leastDelay: 1 << 16}
}

func (b *budget) earn(ticks world.Tick) {
	if b.credit += b.rate * float32(ticks); b.credit > burstBytes+b.rate {
		b.credit = burstBytes + b.rate
	}
}

// charge returns its argument.
func (b *budget) charge(bytes int) int {
	b.credit -= float32(bytes)
	b.spent += float32(bytes)
	return bytes
}

func (b *budget) spend(bytes int, seq uint16, tick world.Tick) {
	b.charge(bytes)
	if b.timedAt == 0 {
		b.timedAt, b.timedSeq = tick, seq
	}
}

// acknowledge takes the fate of the datagrams from first to last.
func (b *budget) acknowledge(first, last uint16, applied uint32, tick world.Tick) {
	const weight = 1.0 / 32
	n := min(last-first+1, 32)
	lost := int(n) - bits.OnesCount32(applied<<(32-n))
	if b.loss += weight * (float32(lost) - float32(n)*b.loss); b.loss < 1e-6 {
		b.loss = 0 // before it decays into subnormal numbers, which are slow
	}
	if b.timedAt != 0 && !protocol.After(b.timedSeq, last) {
		b.delay, b.timedAt = float32(tick-b.timedAt), 0
		// The least creeps up, so that a route that has become longer is accepted in the end.
		if b.leastDelay += 0.02; b.delay < b.leastDelay {
			b.leastDelay = b.delay
		}
	}
}

func (b *budget) judge(rules *world.Rules) {
	if b.loss > congestedLoss || b.delay > b.leastDelay+congestedDelay {
		b.rate = max(0.7*min(b.rate, b.spent/judgeEvery), perTick(rules, minBytesPerSecond))
	} else {
		b.rate = min(1.2*b.rate, perTick(rules, rules.MaxBytesPerSecond))
	}
	b.spent = 0
}
