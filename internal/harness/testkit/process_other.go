//go:build !linux

package testkit

import "os/exec"

// isolate returns what kills a program. A browser's other processes follow it by themselves.
func isolate(program *exec.Cmd) (kill func()) {
	return func() { _ = program.Process.Kill() } // it may have ended
}
