// Package echo is the yardstick of "bench net": one datagram each way per player and tick over
// quic-go as it comes, with no game, no tuning and none of worldmesh's transport.
package echo

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/ops/certificate"
	"github.com/worldmesh/worldmesh/internal/ops/procstat"
)

const (
	snapshotBytes, inputBytes = 200, 24
	// phases spreads the inputs over the tick, as real players' are.
	phases      = 10
	warmUpTicks = 30
)

var (
	loopback = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
	untuned  = &quic.Config{EnableDatagrams: true}
)

// Serve listens on loopback, reports its port, waits for that many players, and returns the CPU
// time that one tick of serving them takes, over that many ticks.
func Serve(ctx context.Context, players, ticks int, period time.Duration, listening func(port int)) (time.Duration, error) {
	pem, err := certificate.Generate()
	if err != nil {
		return 0, err
	}
	pair, err := tls.X509KeyPair(pem, pem)
	if err != nil {
		return 0, err
	}
	listener, err := quic.ListenAddr(loopback.String(), &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"echo"}}, untuned)
	if err != nil {
		return 0, err
	}
	defer func() { _ = listener.Close() }()
	address, _ := listener.Addr().(*net.UDPAddr)
	listening(address.Port)
	conns := make([]*quic.Conn, players)
	for i := range conns {
		if conns[i], err = listener.Accept(ctx); err != nil {
			return 0, err
		}
		go drain(conns[i])
	}
	var before time.Duration
	snapshot, clock := make([]byte, snapshotBytes), time.Tick(period)
	for tick := -warmUpTicks; tick < ticks && err == nil; tick++ {
		if tick == 0 {
			before = procstat.CPU()
		}
		<-clock
		err = errors.Join(ctx.Err(), sendAll(conns, 0, 1, snapshot))
	}
	return (procstat.CPU() - before) / time.Duration(ticks), err
}

// Play connects that many players to Serve's port, and sends their inputs until ctx ends.
func Play(ctx context.Context, players, port int, period time.Duration) error {
	socket, err := net.ListenUDP("udp", loopback)
	if err != nil {
		return err
	}
	transport := &quic.Transport{Conn: socket}
	var drains sync.WaitGroup
	defer func() { _, _ = transport.Close(), socket.Close(); drains.Wait() }()
	conns := make([]*quic.Conn, players)
	for i := range conns {
		trusting := &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"echo"}} // the server is our own child
		if conns[i], err = transport.Dial(ctx, &net.UDPAddr{IP: loopback.IP, Port: port}, trusting, untuned); err != nil {
			return err
		}
		drains.Go(func() { drain(conns[i]) })
	}
	// SendDatagram blocks once the server has gone, and only closing the transport ends that.
	defer context.AfterFunc(ctx, func() { _ = transport.Close() })()
	input, clock := make([]byte, inputBytes), time.Tick(period/phases)
	for phase := 0; err == nil; phase = (phase + 1) % phases {
		<-clock
		err = sendAll(conns, phase, phases, input)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func sendAll(conns []*quic.Conn, first, stride int, datagram []byte) error {
	for i := first; i < len(conns); i += stride {
		if err := conns[i].SendDatagram(datagram); err != nil {
			return err
		}
	}
	return nil
}

func drain(conn *quic.Conn) {
	for {
		if _, err := conn.ReceiveDatagram(context.Background()); err != nil {
			return
		}
	}
}
