package world

// QuarantinePoints are the FaultPoints of an entity in quarantine. No number of faults adds up to them.
const QuarantinePoints = 255

// InQuarantine reports that the entity is kept out of play, since its code did not return.
func (h *Head) InQuarantine() bool { return h.FaultPoints == QuarantinePoints }

// CommandID returns what quarantine knows a command to the world by. It is the same whenever its caller tries again.
func (r *Rules) CommandID(command *Event) ID {
	return ReadCommandHeader(command.Payload).Key.ID(r.Seed, 0)
}
