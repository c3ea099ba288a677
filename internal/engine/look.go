package engine

// Look runs a command on this node's first runner, between two of its ticks. For a world of one region, that is
// a barrier query without the wait. The command must only read, and is dropped if the world stops first.
func (m *Engine) Look(command Command) error { return m.propose(func(error) {}, command) }
