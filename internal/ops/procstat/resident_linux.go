package procstat

import "github.com/prometheus/procfs"

// ResidentBytes returns the process's resident memory, or zero if /proc is not mounted.
func ResidentBytes() uint64 {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	stat, _ := self.Stat()
	return uint64(stat.ResidentMemory())
}
