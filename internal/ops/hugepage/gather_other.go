//go:build !linux

package hugepage

// Gather does nothing on this system.
func Gather() {}
