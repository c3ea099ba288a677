package hugepage

import (
	"bytes"
	"os"
	"sync"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	hugeBytes = 2 << 20
	// dense is the part of a huge page that must be in use. Filling a sparser one would waste
	// memory, and undo what the runtime has given back to the system.
	dense = 0.875
)

// onRequest is false where the kernel needs no asking, and where the operator wants no huge pages.
var onRequest = sync.OnceValue(func() bool {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // without it there are none
	return bytes.Contains(mode, []byte("[madvise]"))
})

// Gather turns each stretch of the heap that is nearly all in use into one huge page. It does the
// copying itself, so that no tick's page fault has to wait for the kernel to find one.
func Gather() {
	if !onRequest() {
		return
	}
	resident := make([]byte, hugeBytes/os.Getpagesize())
	start, end := mappingAround(uintptr(unsafe.Pointer(&resident[0])))
	start = (start + hugeBytes - 1) &^ (hugeBytes - 1)
	for at := start; at <= end; at += hugeBytes {
		if at+hugeBytes <= end && isDense(at, resident) {
			continue
		}
		// Each request interrupts every core, so neighbours share one. Any other error says that the
		// kernel is older than 6.1, or has no huge page to spare.
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, start, at-start, unix.MADV_COLLAPSE); errno != 0 && errno != unix.EAGAIN {
			return
		}
		start = at + hugeBytes
	}
}

func isDense(at uintptr, resident []byte) bool {
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, at, hugeBytes, uintptr(unsafe.Pointer(&resident[0])))
	return errno == 0 && float64(bytes.Count(resident, []byte{1})) >= dense*float64(len(resident))
}

// mappingAround returns the bounds of the mapping that holds an address, or zeros.
func mappingAround(address uintptr) (start, end uintptr) {
	self, err := procfs.Self()
	if err != nil {
		return 0, 0
	}
	mappings, _ := self.ProcMaps() // without them nothing is found
	for _, m := range mappings {
		if m.StartAddr <= address && address < m.EndAddr {
			return m.StartAddr, m.EndAddr
		}
	}
	return 0, 0
}
