package rangefilter

import "golang.org/x/sys/cpu"

var vectorised = cpu.X86.HasAVX2

// unmarkedByEights rounds n up to a multiple of eight.
//
//go:noescape
func unmarkedByEights(xs, ys *float32, marks *uint32, n int, x, y, limit float32, seen uint32) uint64
