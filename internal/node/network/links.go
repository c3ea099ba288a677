package network

import (
	"log/slog"
	"net"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
)

// LinkVersion is that of the link protocol. Nodes whose versions differ do not connect.
const LinkVersion = 2

// Links are one node's links to and from the others. Any goroutine may use them.
type Links interface {
	// Addr returns the address that the links listen on.
	Addr() net.Addr
	// Open starts a link to a peer in the background, unless one is open for that id.
	Open(id uint64, address string)
	// Send queues a copy of a frame, and never blocks. Those of one class are never reordered or repeated.
	Send(id uint64, class stream.Class, frame []byte)
	// Failure returns why an open link is not connected, worded for an operator, or nil.
	Failure(id uint64) error
	// Ended reports that a peer's process has ended according to its kernel, and how long ago that was said.
	Ended(id uint64) (ago time.Duration, ended bool)
	// Exists reports that its kernel still answers for it, however slow the process is. The answer
	// follows the facts only while it keeps being asked for.
	Exists(id uint64) bool
	// Drop closes a link.
	Drop(id uint64)
	Stats() LinkStats
	// Close frees the socket. Once it has returned, Receive is not called again.
	Close() error
}

// LinkOptions configure a node's links. They are a plain value.
type LinkOptions struct {
	// Address is the HOST:PORT to listen on, with UDP and TCP. Port 0 picks one.
	Address string
	// Secret is the cluster's.
	Secret []byte
	// Receive is called from one goroutine for each class of each incoming link, and owns the frame.
	// While it runs, that link delivers nothing else of that class. It must not call Close.
	Receive func(frame []byte)
	Log     *slog.Logger
}

// LinkStats count from Listen on. They are a plain value.
type LinkStats struct {
	// CompressedOut and CompressedIn are the bytes that frames came to, without QUIC's overhead.
	CompressedOut, CompressedIn uint64
	// Overflows counts the frames that were dropped because a peer's queue was full.
	Overflows uint64
}
