//go:build !unix

package redistest

// Pause skips the test: this system cannot freeze a process by a signal.
func (s *Server) Pause() { s.t.Skipf("skipped %s, which needs to freeze a process", s.t.Name()) }

// Resume does nothing.
func (s *Server) Resume() {}
