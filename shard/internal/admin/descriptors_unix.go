//go:build unix

package admin

import "syscall"

// descriptorLimit returns how many files and sockets the process may have open.
func descriptorLimit() uint64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for bad arguments
	return uint64(limit.Cur)                             //nolint:unconvert // it is signed on FreeBSD
}
