//go:build amd64 || arm64

package prefetch

import "unsafe"

// lines prefetches every cache line from p up to p+size, and at least one.
//
//go:noescape
func lines(p unsafe.Pointer, size int)
