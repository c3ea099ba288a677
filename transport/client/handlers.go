package client

import "time"

// Handlers are told how a replica changes. Any may be nil. They run one at a time on the
// client's goroutines, and must not block. They may use the replica, but not the Client.
type Handlers struct {
	// Enter and Leave bracket an entity's time in view. It enters with all its values, and Change
	// comes when its fields or components change.
	Enter  func(e *Entity)
	Change func(e *Entity)
	Leave  func(e *Entity, reason Reason)
	Notice func(n Notice)
	// Field comes before Change, for each field that has another value. Item comes before that, for each step
	// that turns the old value of a slice, an array or a map into the new. The entity already has all new values.
	Field func(e *Entity, change FieldChange)
	Item  func(e *Entity, change ItemChange)
	// Global comes when a global has another value. See Replica.Global.
	Global func(name string, value Record)
	// Relay gets another player's message to their viewers. data is valid during the call.
	Relay func(from *Entity, data []byte)
	// Snapshot comes after each datagram has been applied. There are few while the replica is AtRest.
	Snapshot func(r *Replica)
	// Tick is the moment to send a per-tick input. A Client calls it once for each of the server's
	// ticks, as late as still gets the input there in time. So read the controls here.
	Tick func(r *Replica)
	// Confirm gets the time from sending an input to the snapshot that showed its effect. It is not
	// called for the repeats of an input that the server holds: see Replica.AtRest.
	Confirm func(latency time.Duration)
	// ViewError gets anything that the server said and the client can prove wrong.
	ViewError func(err error)
	// Undelivered gets each input that the client gives up on. If why is ErrInDoubt the input may have
	// run, and otherwise it has not.
	Undelivered func(in Input, why error)
	// Mistake gets a mistake of the program's own, once: a misspelt field, the wrong getter, an input
	// that the server has found invalid or, without Undelivered, one that the client has refused.
	// It runs on the goroutine that made the mistake, so it must not use
	// the replica. If it is nil, mistakes go to the default logger of log/slog.
	Mistake func(err error)

	// Space comes when the player has moved to another space: load its scene here. Everything has then left the
	// view, for ReasonReset, and the replica has the new space's bounds and shared data. It also follows
	// a Reconnect that finds the player in another space.
	Space func(r *Replica)
	// Restart comes when a cluster has lost a node and the world has gone back a second or two.
	// Everything has then left the view, for ReasonReset, and is about to enter it anew.
	Restart func(r *Replica)
	// Disconnect comes when a Client has lost its connection and sets out to get another. The view
	// stands still until Reconnect, which finds it emptied as Restart does.
	Disconnect func(why error)
	Reconnect  func(r *Replica)
}
