// Package procstat measures what this process costs.
package procstat

import (
	"fmt"
	"os"
	"runtime/metrics"
)

// ResidentBytes returns the process's resident memory. Where the system does not tell, it is the
// memory that Go holds.
func ResidentBytes() uint64 {
	var size, resident uint64
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		if _, err := fmt.Sscan(string(text), &size, &resident); err == nil {
			return resident * uint64(os.Getpagesize())
		}
	}
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
