//go:build !amd64

package rangefilter

const vectorised = false

func unmarkedByEights(_, _ *float32, _ *uint32, _ int, _, _, _ float32, _ uint32) uint64 { return 0 }

func readByEights(*Review, *uint32, int, *Spot, *uint32) (changed, doubted uint64) { return 0, 0 }
