package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// Listen opens the sockets of an address. Socket i takes the connections of IDs{i, len(sockets)}.
func Listen(options Options) (sockets []net.PacketConn, err error) {
	if options.Portable {
		return listenPortable(options)
	}
	first, err := bind(options.Address)
	if err != nil {
		return nil, err
	}
	defer func() {
		// Closing the original takes the socket out of Go's poller. See batching.
		if err = errors.Join(err, first.Close()); err != nil {
			for _, s := range sockets {
				_ = s.Close()
			}
			sockets = nil
		}
	}()
	fd, err := duplicate(first)
	for err == nil {
		var s *batching
		if s, err = newBatching(fd, first.LocalAddr(), &options); err != nil {
			break
		}
		if sockets = append(sockets, s); len(sockets) >= options.Count {
			return sockets, steer(fd, len(sockets))
		}
		fd, err = join(fd)
	}
	return sockets, err
}

// Adopt returns a batching socket in place of a *net.UDPConn, which it closes. Any other, or one
// that cannot be converted, is returned as it is.
func Adopt(conn net.PacketConn) net.PacketConn {
	plain, ok := conn.(*net.UDPConn)
	if !ok {
		return conn
	}
	fd, err := duplicate(plain)
	if err != nil {
		return conn
	}
	s, err := newBatching(fd, plain.LocalAddr(), &Options{Traffic: new(protocol.Traffic)})
	if err != nil {
		return conn
	}
	_ = plain.Close() // the duplicate keeps the socket open
	return s
}

func duplicate(conn *net.UDPConn) (fd int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(controlErr, err)
}

// join opens another socket on the address of one that is bound. The first was bound without
// SO_REUSEPORT, so a second server still finds the address in use.
func join(bound int) (fd int, err error) {
	address, err := unix.Getsockname(bound)
	if err != nil {
		return 0, err
	}
	domain, err := unix.GetsockoptInt(bound, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err == nil {
		fd, err = unix.Socket(domain, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	}
	if err != nil {
		return 0, err
	}
	if domain == unix.AF_INET6 {
		var only int
		if only, err = unix.GetsockoptInt(bound, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY); err == nil {
			err = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, only)
		}
	}
	if err = errors.Join(err,
		unix.SetsockoptInt(bound, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
		unix.Bind(fd, address),
	); err != nil {
		return 0, errors.Join(fmt.Errorf("opening another socket (see server.sockets): %w", err), unix.Close(fd))
	}
	return fd, nil
}

// steer has the kernel give each packet to the socket that its connection id names.
func steer(fd, count int) error {
	if count == 1 {
		return nil
	}
	const longHeader, longID, shortID = 0x80, 6, 1
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: 0},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: longHeader, Jf: 2},
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: longID},
		{Code: unix.BPF_JMP | unix.BPF_JA, K: 1},
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: shortID},
		{Code: unix.BPF_ALU | unix.BPF_MOD | unix.BPF_K, K: uint32(count)},
		{Code: unix.BPF_RET | unix.BPF_A},
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if err := unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF, &filter); err != nil {
		return fmt.Errorf("steering packets among sockets (set server.sockets = 1): %w", err)
	}
	return nil
}

// batching is a socket that quic-go reads through ReadBatch and writes through WriteMsgUDP.
//
// It is not in Go's poller, which would be woken by every packet whether or not anyone is
// reading. An epoll of its own is, and watches the socket only while the reader waits.
type batching struct {
	fd      int
	address net.Addr
	reader
	writer
}

func newBatching(fd int, address net.Addr, options *Options) (*batching, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	domain, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	err = errors.Join(err, unix.SetNonblock(epoll, true), unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLONESHOT}))
	s := &batching{fd: fd, address: address}
	s.reader = reader{fd: fd, epoll: os.NewFile(uintptr(epoll), "epoll"), traffic: options.Traffic, interrupted: new(atomic.Bool)}
	s.gate = gate{nextTick: options.NextTick, capacity: s.capacity}
	s.start(fd, domain, options.Traffic)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// capacity returns about how many small packets the socket can hold.
func (s *batching) capacity() int {
	const bytesPerPacket = 2304 // what many drivers charge, whatever the packet's size
	size, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	return size / bytesPerPacket
}

// Close must come after the reader has returned.
func (s *batching) Close() error {
	s.stop()
	return errors.Join(s.epoll.Close(), unix.Close(s.fd))
}

func (s *batching) LocalAddr() net.Addr                   { return s.address }
func (s *batching) SyscallConn() (syscall.RawConn, error) { return descriptor(s.fd), nil }

func (s *batching) SetReadBuffer(size int) error {
	return unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF, size)
}

func (s *batching) SetWriteBuffer(size int) error {
	return unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, size)
}

// quic-go demands the rest of these, and never calls them on a socket that has ReadBatch.

func (*batching) ReadFrom([]byte) (int, net.Addr, error) { return 0, nil, errors.ErrUnsupported }
func (*batching) WriteTo([]byte, net.Addr) (int, error)  { return 0, errors.ErrUnsupported }
func (*batching) SetDeadline(time.Time) error            { return errors.ErrUnsupported }
func (*batching) SetWriteDeadline(time.Time) error       { return errors.ErrUnsupported }

func (*batching) ReadMsgUDP(_, _ []byte) (n, oobn, flags int, from *net.UDPAddr, err error) {
	return 0, 0, 0, nil, errors.ErrUnsupported
}

// descriptor lets quic-go set socket options.
type descriptor int

func (d descriptor) Control(fn func(fd uintptr)) error { fn(uintptr(d)); return nil }
func (descriptor) Read(func(uintptr) bool) error       { return errors.ErrUnsupported }
func (descriptor) Write(func(uintptr) bool) error      { return errors.ErrUnsupported }

// message is the kernel's struct mmsghdr.
type message struct {
	header unix.Msghdr
	length uint32
}
