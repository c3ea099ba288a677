package engine

// Interrupt is Abandon for an engine in Run whose game code does not return. Go cannot stop a goroutine from
// outside, so each ends itself when that code next calls the server or returns: nothing more of its tick
// is sent or saved. Run returns once all have, which may be never.
func (m *Engine) Interrupt() {
	for _, s := range m.Runners() {
		s.activities.interrupt()
	}
	m.Abandon()
}

func (a *activities) interrupt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.region.Interrupt()
	for _, filter := range a.filters {
		filter.Interrupt()
	}
}
