package socket

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// readBatch is as many packets as quic-go asks for at once.
const readBatch = 8

// reader belongs to the goroutine that calls ReadBatch.
type reader struct {
	fd          int
	epoll       *os.File
	interrupted *atomic.Bool
	traffic     *protocol.Traffic
	gate        gate
	yielder     yielder

	messages [readBatch]message
	vectors  [readBatch]unix.Iovec
	senders  [readBatch]unix.RawSockaddrInet6

	addresses addressCache
}

// SetReadDeadline is how quic-go interrupts its reader. Any deadline counts as past.
func (r *reader) SetReadDeadline(t time.Time) error {
	r.interrupted.Store(!t.IsZero())
	return r.epoll.SetReadDeadline(t)
}

// ReadBatch waits for at least one packet.
func (r *reader) ReadBatch(packets []ipv4.Message, _ int) (int, error) {
	r.yielder.beforeRead(timedYield)
	for !r.interrupted.Load() {
		n, err := r.receive(packets[:min(len(packets), readBatch)])
		if n > 0 || err != nil {
			r.yielder.packets += n
			r.gate.packets += n
			return n, err
		}
		r.yielder = yielder{}
		if pause := r.gate.drained(time.Now()); pause > 0 {
			time.Sleep(pause)
		} else if err := r.await(); err != nil {
			return 0, err
		}
	}
	return 0, os.ErrDeadlineExceeded
}

func (r *reader) receive(packets []ipv4.Message) (int, error) {
	for i := range packets {
		buffer, header := packets[i].Buffers[0], &r.messages[i].header
		r.vectors[i].Base = unsafe.SliceData(buffer)
		r.vectors[i].SetLen(len(buffer))
		*header = unix.Msghdr{
			Name: (*byte)(unsafe.Pointer(&r.senders[i])), Namelen: unix.SizeofSockaddrInet6,
			Iov: &r.vectors[i], Iovlen: 1, Control: unsafe.SliceData(packets[i].OOB),
		}
		header.SetControllen(len(packets[i].OOB))
	}
	// The socket never blocks, so the scheduler need not be told.
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVMMSG, uintptr(r.fd), uintptr(unsafe.Pointer(&r.messages)), uintptr(len(packets)), 0, 0, 0)
	switch errno {
	case 0:
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, os.NewSyscallError("recvmmsg", errno)
	}
	bytes := 0
	for i := range int(n) {
		m := &r.messages[i]
		packets[i].N, packets[i].NN, packets[i].Addr = int(m.length), int(m.header.Controllen), r.addresses.of(&r.senders[i])
		bytes += packets[i].N
	}
	r.traffic.PacketsIn.Add(uint64(n))
	r.traffic.WireBytesIn.Add(uint64(bytes))
	return int(n), nil
}

// await sleeps until the socket has a packet.
func (r *reader) await() error {
	raw, err := r.epoll.SyscallConn()
	if err != nil {
		return err
	}
	armed := false
	waitErr := raw.Read(func(epoll uintptr) bool {
		if !armed {
			armed, err = true, unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, r.fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
		}
		var events [1]unix.EpollEvent
		n, _ := unix.EpollWait(int(epoll), events[:], 0)
		return n != 0 || err != nil
	})
	if r.interrupted.Load() {
		return os.ErrDeadlineExceeded // bare, since quic-go does not unwrap it
	}
	return errors.Join(waitErr, err)
}

// portOf returns the port in network order, which is at the same place in both families.
func portOf(raw *unix.RawSockaddrInet6) []byte { return (*[2]byte)(unsafe.Pointer(&raw.Port))[:] }

func asIPv4(raw *unix.RawSockaddrInet6) *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(raw))
}
