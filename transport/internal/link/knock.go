package link

import (
	"encoding/binary"
	"fmt"
	"net"
	"time"
)

// A knock asks whether a peer can be reached, and costs neither end a handshake or any state. It
// is a datagram of a kind and the sender's id for the peer; the echo is the same with another kind.
// QUIC sets one of a packet's two highest bits, so both can share its socket. An echo only makes
// a link dial, so it needs no proof.
const (
	kindKnock = 0x2a
	kindEcho  = 0x2b
	knockSize = 9

	knockPeriod = 40 * time.Millisecond
	// unanswered is after how many knocks a peer counts as silent, and its name is looked up again.
	unanswered = 12
)

func (l *Links) answerKnocks() {
	var packet [knockSize + 1]byte
	for {
		n, from, err := l.transport.ReadNonQUICPacket(l.ctx, packet[:])
		switch {
		case err != nil:
			return
		case n == knockSize && packet[0] == kindKnock:
			packet[0] = kindEcho
			_, _ = l.transport.WriteTo(packet[:n], from) // another knock will come
		case n == knockSize && packet[0] == kindEcho:
			id := binary.LittleEndian.Uint64(packet[1:])
			l.mu.RLock()
			for _, p := range [...]*peer{l.open[id], l.leaving[id]} {
				if p != nil {
					signal(p.echo)
				}
			}
			l.mu.RUnlock()
		}
	}
}

// knock returns the peer's address once it has answered there.
func (p *peer) knock() (net.Addr, error) {
	address, err := net.ResolveUDPAddr("udp", p.address)
	if err != nil {
		return nil, fmt.Errorf("%w: check that node's cluster.peer", err)
	}
	select {
	case <-p.echo: // it is from before the silence
	default:
	}
	ticker := time.NewTicker(knockPeriod)
	defer ticker.Stop()
	for range unanswered {
		if _, err := p.links.transport.WriteTo(binary.LittleEndian.AppendUint64([]byte{kindKnock}, p.id), address); err != nil {
			return nil, fmt.Errorf("%w: check the route between the nodes' peer addresses", err)
		}
		select {
		case <-p.echo:
			return address, nil
		case <-p.ctx.Done():
			return nil, p.ctx.Err()
		case <-ticker.C:
		}
	}
	return nil, errSilence
}

// signal wakes whoever waits on a channel with room for one, now or next.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
