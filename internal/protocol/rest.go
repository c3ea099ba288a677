package protocol

import (
	"bytes"
	"time"
)

const (
	// RestCapability is listed by a client that does without the snapshots in which nothing has changed.
	RestCapability = "rest"
	// RestBlock ends a snapshot after which those may be left out. It holds the most ticks until the next.
	RestBlock Op = OpBlock | 5<<BlockShift
	// RestInterval is the longest time between the snapshots of a view at rest. They are its heartbeat.
	RestInterval = 2 * Heartbeat
)

var restStart = append(AppendRecordStart(nil, 0, RestBlock), 1)

// AppendRest appends a RestBlock.
func AppendRest(b []byte, ticks uint8) []byte { return append(append(b, restStart...), ticks) }

// MayBeAtRest reports true for every snapshot with a RestBlock, and for hardly any other.
func MayBeAtRest(snapshot []byte) bool {
	return len(snapshot) > 0 && bytes.HasSuffix(snapshot[:len(snapshot)-1], restStart)
}

// RestTicks returns RestInterval in whole ticks.
func RestTicks(period time.Duration) uint8 { return uint8(min(max(RestInterval/period, 1), 255)) }
