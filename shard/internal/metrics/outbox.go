package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/worldmesh/worldmesh/internal/node/outbox"
)

// outboxLevels exports the durable messages that the node holds.
type outboxLevels struct{ calls, oldestCall, waiting, receipts prometheus.Gauge }

func (o *outboxLevels) exportOutbox(r registry) {
	o.calls = r.gauge("outbox_calls", "Calls to the game's services that have no answer yet.")
	o.oldestCall = r.gauge("outbox_oldest_call_seconds", "How long this node has known of the oldest of those.")
	o.waiting = r.gauge("outbox_waiting", "Replies and commands that wait for a player to log in.")
	o.receipts = r.gauge("outbox_command_keys", "Idempotency keys of commands that the world remembers.")
}

// Outbox records what the node holds.
func (o *outboxLevels) Outbox(levels outbox.Levels) {
	o.calls.Set(float64(levels.Calls))
	o.oldestCall.Set(levels.Oldest.Seconds())
	o.waiting.Set(float64(levels.Waiting))
	o.receipts.Set(float64(levels.Receipts))
}
