//go:build unix

package procstat

import (
	"syscall"
	"time"
)

// CPU returns the processor time that the process has used, in user and kernel mode.
func CPU() time.Duration {
	var r syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &r) // it fails only for bad arguments
	return time.Duration(r.Utime.Nano() + r.Stime.Nano())
}
