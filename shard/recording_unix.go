//go:build unix

package shard

import (
	"os"
	"syscall"
)

// isDeleted reports whether an open file has no name left. One that was moved still has one.
func isDeleted(file *os.File) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 0
}
