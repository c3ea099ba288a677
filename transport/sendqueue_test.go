package transport

import (
	"bufio"
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// unread returns a sendQueue whose client reads only when the test does.
func unread(t *testing.T) (*sendQueue, *bufio.Reader) {
	reader, writer := io.Pipe()
	t.Cleanup(func() { _ = reader.Close() })
	return &sendQueue{stream: writer}, bufio.NewReader(reader)
}

func numbered(n, size int) []byte {
	return append(bytes.Repeat([]byte{protocol.NoticeMessage}, size), byte(n), byte(n>>8))
}

func read(t *testing.T, stream *bufio.Reader, want []byte) {
	t.Helper()
	if got, err := protocol.ReadFrame(stream, protocol.MaxServerMessage); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes and %v, want %d", len(got), err, len(want))
	}
}

func TestPaddingNeitherBlocksNorPilesUpForABrowserThatDoesNotRead(t *testing.T) {
	o, stream := unread(t)
	o.queuesPadding = true
	for range 100 {
		o.pad()
	}
	if written, waiting := o.progress(); written != 0 || waiting != 1 {
		t.Errorf("%d bytes are written and %d wait, want 0 and 1", written, waiting)
	}
	o.post(numbered(7, 3))
	read(t, stream, numbered(7, 3))
}

func TestASlowReaderGetsABurstOfAnySize(t *testing.T) {
	o, stream := unread(t)
	size := func(n int) int { return []int{8 << 10, 3, 200}[n%3] }
	const count = 27000
	for n := range count {
		o.post(numbered(n, size(n)))
	}
	for n := range count {
		if read(t, stream, numbered(n, size(n))); n%10 == 0 {
			if why := o.beat(true); why != nil {
				t.Fatal(why)
			}
		}
	}
}

func TestAClientThatFallsEverFurtherBehindIsDropped(t *testing.T) {
	o, stream := unread(t)
	notice := numbered(0, 8<<10)
	for range beatsIn(stallTimeout) {
		for range 4096 {
			o.post(notice)
		}
		read(t, stream, notice)
		if why := o.beat(false); why != nil {
			if o.post(notice); !strings.Contains(why.Reason, "faster than the client") || o.queue != nil {
				t.Errorf("it was dropped with %q, and %d segments are kept", why.Reason, len(o.queue))
			}
			return
		}
	}
	t.Error("the backlog grows without end")
}

func TestUnreliableNoticesSkipAClientThatIsBehind(t *testing.T) {
	o, stream := unread(t)
	notice, accepted := numbered(0, 900), 0
	for range 3 * beatsIn(behindAfter) {
		if o.offer(notice) {
			accepted++
		}
		_ = o.beat(false)
	}
	if want := beatsIn(behindAfter) + 1; accepted != want {
		t.Errorf("%d were queued, want %d", accepted, want)
	}
	for range accepted {
		read(t, stream, notice)
	}
	for !o.offer(notice) {
		runtime.Gosched()
	}
	read(t, stream, notice)
}
