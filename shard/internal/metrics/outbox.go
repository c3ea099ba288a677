package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/worldmesh/worldmesh/internal/node/outbox"
)

// outboxLevels exports the durable messages that the node holds.
type outboxLevels struct {
	calls, oldestCall, waiting, receipts prometheus.Gauge
	letters, recordRuns, recordFaults    prometheus.Counter
}

func (o *outboxLevels) exportOutbox(r registry) {
	o.calls = r.gauge("outbox_calls", "Calls to the game's services that have no answer yet.")
	o.oldestCall = r.gauge("outbox_oldest_call_seconds", "How long this node has known of the oldest of those.")
	o.waiting = r.gauge("outbox_waiting", "Letters that wait in a space for the store, and in a game without mail the replies and commands that wait for a login.")
	o.receipts = r.gauge("outbox_command_keys", "Idempotency keys of commands that the world remembers.")
	o.letters = r.counter("mail_letters_total", "Letters that this node has routed in the store, the news of logins and logouts included.")
	o.recordRuns = r.counter("record_runs_total", "Times that this node has run a record for a letter or a timer.")
	o.recordFaults = r.counter("record_faults_total", "Those of them in which the game's code failed.")
}

// Mail records one step of the work on mail.
func (o *outboxLevels) Mail(letters, runs, faults int) {
	o.letters.Add(float64(letters))
	o.recordRuns.Add(float64(runs))
	o.recordFaults.Add(float64(faults))
}

// Outbox records what the node holds.
func (o *outboxLevels) Outbox(levels outbox.Levels) {
	o.calls.Set(float64(levels.Calls))
	o.oldestCall.Set(levels.Oldest.Seconds())
	o.waiting.Set(float64(levels.Waiting))
	o.receipts.Set(float64(levels.Receipts))
}
