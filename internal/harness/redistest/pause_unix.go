//go:build unix

package redistest

import "syscall"

// Pause freezes Redis, so that its connections stay open and nothing answers, as when its machine
// is cut off. It skips the test on a system without signals for that.
func (s *Server) Pause() { s.signal(syscall.SIGSTOP) }

// Resume ends a Pause.
func (s *Server) Resume() { s.signal(syscall.SIGCONT) }

func (s *Server) signal(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // it fails only if Redis has gone
		s.paused = signal == syscall.SIGSTOP
	}
}
