// Package prefetch asks the processor to start loading memory that will be needed shortly.
//
// With thousands of players, each one's state has left the cache by the next tick, and waiting
// for it costs more than all the work on it. A prefetch never faults and changes no result.
package prefetch

import "unsafe"

// Value prefetches the first size bytes of what p points at. p may be nil.
func Value[T any](p *T, size int) { lines(unsafe.Pointer(p), size) }

// Slice prefetches the elements of s.
func Slice[T any](s []T) {
	var element T
	lines(unsafe.Pointer(unsafe.SliceData(s)), len(s)*int(unsafe.Sizeof(element)))
}
