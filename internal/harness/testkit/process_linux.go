package testkit

import (
	"os/exec"
	"syscall"
)

// isolate has a program die with the tests, even if they panic or time out, and returns what kills it and its children sooner.
func isolate(program *exec.Cmd) (kill func()) {
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return func() { _ = syscall.Kill(-program.Process.Pid, syscall.SIGKILL) } // it may have ended
}
