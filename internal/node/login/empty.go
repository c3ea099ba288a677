package login

// Empty reports that the world has no player here, and that the store has every logout.
func (m *Manager) Empty() bool { return len(m.players)+len(m.departing)+len(m.unsaved) == 0 }
