package rangefilter

import "golang.org/x/sys/cpu"

var vectorised = cpu.X86.HasAVX2

// unmarkedByEights rounds n up to a multiple of eight.
//
//go:noescape
func unmarkedByEights(xs, ys *float32, marks *uint32, n int, x, y, limit float32, seen uint32) uint64

// readByEights takes eight entries or more.
//
//go:noescape
func readByEights(r *Review, entries *uint32, n int, spots *Spot, marks *uint32) (changed, doubted uint64)
