package socket

import (
	"encoding/binary"
	"net"
	"runtime"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	writeBatch = 32
	// fullWaitMillis is how long a full send buffer is waited for before the packets are lost.
	fullWaitMillis = 20
)

// writer gathers the packets of all connections, to be sent with one system call.
// Any goroutine may use it.
type writer struct {
	socket, domain int
	counts         *protocol.Traffic
	// pending wakes the flusher. senders counts it and any goroutine that is sending a full batch.
	pending chan struct{}
	senders sync.WaitGroup
	spare   sync.Pool

	mu      sync.Mutex
	filling *batch
	stopped bool
}

type batch struct {
	count, used int
	messages    [writeBatch]message
	vectors     [writeBatch]unix.Iovec
	receivers   [writeBatch]unix.RawSockaddrInet6
	// data holds the packets and their control messages end to end, each on a multiple of 8.
	data [writeBatch * (maxPacket + 4 + maxControl)]byte
}

func (w *writer) start(fd, domain int, traffic *protocol.Traffic) {
	w.socket, w.domain, w.counts, w.pending = fd, domain, traffic, make(chan struct{}, 1)
	w.senders.Go(func() {
		for range w.pending {
			runtime.Gosched() // so that the other connections that are ready add theirs
			w.mu.Lock()
			b := w.filling
			w.filling = nil
			w.mu.Unlock()
			w.send(b)
		}
	})
}

// stop sends what is left.
func (w *writer) stop() {
	w.mu.Lock()
	w.stopped = true
	close(w.pending)
	w.mu.Unlock()
	w.senders.Wait()
}

// WriteMsgUDP queues packets. Like the network, it reports no loss.
func (w *writer) WriteMsgUDP(packets, control []byte, to *net.UDPAddr) (n, controlN int, err error) {
	var room [maxControl]byte
	kept, segment := withoutSegmentation(room[:0], control)
	for rest := packets; len(rest) > 0; {
		size := min(len(rest), segment)
		if !w.queue(rest[:size], kept, to) {
			return 0, 0, net.ErrClosed
		}
		rest = rest[size:]
	}
	return len(packets), len(control), nil
}

// withoutSegmentation takes out the request to cut one buffer into packets, and returns their
// size. Some devices refuse it, and a batch could not tell quic-go to stop asking.
func withoutSegmentation(kept, control []byte) (_ []byte, segment int) {
	segment = maxPacket
	for len(control) > 0 {
		header, body, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		if header.Level == unix.SOL_UDP && header.Type == unix.UDP_SEGMENT {
			segment = min(int(binary.NativeEndian.Uint16(body)), maxPacket)
		} else if one := control[:len(control)-len(rest)]; len(kept)+len(one) <= maxControl {
			kept = append(kept, one...)
		}
		control = rest
	}
	return kept, segment
}

func (w *writer) queue(packet, control []byte, to *net.UDPAddr) bool {
	w.mu.Lock()
	if w.stopped {
		w.mu.Unlock()
		return false
	}
	if w.filling == nil {
		if w.filling, _ = w.spare.Get().(*batch); w.filling == nil {
			w.filling = new(batch)
		}
		wait.Signal(w.pending)
	}
	b := w.filling
	if b.add(packet, control, to, w.domain); b.count < writeBatch {
		w.mu.Unlock()
		return true
	}
	w.filling = nil
	w.senders.Add(1)
	w.mu.Unlock()
	w.send(b)
	w.senders.Done()
	return true
}

func (b *batch) add(packet, control []byte, to *net.UDPAddr, domain int) {
	receiver, vector := &b.receivers[b.count], &b.vectors[b.count]
	*receiver = unix.RawSockaddrInet6{Family: uint16(domain)}
	binary.BigEndian.PutUint16(portOf(receiver), uint16(to.Port))
	if domain == unix.AF_INET {
		copy(asIPv4(receiver).Addr[:], to.IP.To4())
	} else {
		copy(receiver.Addr[:], to.IP.To16())
		if to.Zone != "" {
			zone, _ := strconv.Atoi(to.Zone) // the reader wrote it
			receiver.Scope_id = uint32(zone)
		}
	}
	vector.Base = b.keep(packet)
	vector.SetLen(len(packet))
	header := &b.messages[b.count].header
	*header = unix.Msghdr{
		Name: (*byte)(unsafe.Pointer(receiver)), Namelen: unix.SizeofSockaddrInet6, Iov: vector, Iovlen: 1, Control: b.keep(control),
	}
	header.SetControllen(len(control))
	b.count++
}

func (b *batch) keep(data []byte) *byte {
	start := &b.data[b.used]
	b.used += (copy(b.data[b.used:], data) + 7) &^ 7
	return start
}

func (w *writer) send(b *batch) {
	if b == nil {
		return
	}
	var packets, bytes uint64
	for rest := b.messages[:b.count]; len(rest) > 0; {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDMMSG, uintptr(w.socket), uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), 0, 0, 0)
		switch {
		case errno == 0:
			for _, sent := range rest[:n] {
				packets, bytes = packets+1, bytes+uint64(sent.length)
			}
			rest = rest[n:]
		case errno != unix.EAGAIN:
			rest = rest[1:] // one client is unreachable
		case !w.awaitRoom():
			rest = nil
		}
	}
	w.counts.PacketsOut.Add(packets)
	w.counts.WireBytesOut.Add(bytes)
	b.count, b.used = 0, 0
	w.spare.Put(b)
}

func (w *writer) awaitRoom() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.socket), Events: unix.POLLOUT}}, fullWaitMillis)
	return n != 0
}
