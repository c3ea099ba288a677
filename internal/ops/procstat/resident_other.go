//go:build !linux

package procstat

import "runtime/metrics"

// ResidentBytes returns the memory that Go holds, which is most of the process's.
func ResidentBytes() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
