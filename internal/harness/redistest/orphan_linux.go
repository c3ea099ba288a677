package redistest

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers a test that panics or times out, when no cleanup runs.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
