package outbox

// Idle reports that no call is open.
func (o *Outbox) Idle() bool { return len(o.open) == 0 }
