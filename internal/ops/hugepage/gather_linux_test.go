package hugepage

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func hugeMegabytes(t *testing.T) (kilobytes int) {
	text, err := os.ReadFile("/proc/self/smaps_rollup")
	_, text, _ = bytes.Cut(text, []byte("AnonHugePages:"))
	if _, scanErr := fmt.Sscan(string(text), &kilobytes); err != nil || scanErr != nil {
		t.Fatal(err, scanErr)
	}
	return kilobytes >> 10
}

func TestOnlyWhatIsInUseIsGathered(t *testing.T) {
	const megabytes = 32
	used, sparse := bytes.Repeat([]byte{1}, megabytes<<20), make([]byte, 8*megabytes<<20)
	// The runtime clears a new slice, and so brings it all in, if a part of its place has been used before.
	if err := unix.Madvise(sparse, unix.MADV_DONTNEED); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(sparse); i += 1 << 20 {
		sparse[i] = 1
	}
	before := hugeMegabytes(t)
	Gather()
	gained := hugeMegabytes(t) - before

	// A page that the test asks for itself shows whether this kernel would have given any.
	at := (uintptr(unsafe.Pointer(&used[0])) + hugeBytes) &^ (hugeBytes - 1)
	_, _, errno := unix.Syscall(unix.SYS_MADVISE, at, hugeBytes, unix.MADV_COLLAPSE)
	if given := onRequest() && errno == 0; given && gained == 0 || gained > 2*megabytes {
		t.Errorf("%d MB are on huge pages, of %d MB in use (the kernel gives them: %v)", gained, megabytes, given)
	}
	runtime.KeepAlive(sparse)
	runtime.KeepAlive(used)
}
