package engine

import "github.com/worldmesh/worldmesh/internal/world"

// Look runs a command on this node's first runner, between two of its ticks. For a world of one region, that is
// a barrier query without the wait. The command must only read, and is dropped if the world stops first.
func (m *Engine) Look(command Command) error { return m.propose(func(error) {}, command) }

// PlayerName returns the name of the player of an avatar that the runner's region owns, or has sent on a teleport.
func (s *Runner) PlayerName(avatar world.ID) string { return s.engine.directory.Name(avatar) }
