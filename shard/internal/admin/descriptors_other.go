//go:build !unix

package admin

import "math"

func descriptorLimit() uint64 { return math.MaxUint64 }
