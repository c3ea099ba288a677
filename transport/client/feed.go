package client

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

func init() { protocol.SetOffline(offline) }

// offline is protocol.Offline.
func offline(welcome *protocol.Welcome, handlers Handlers) (*Replica, protocol.Feed) {
	r := newReplica(welcome, handlers, nil)
	return r, feed{r}
}

type feed struct{ replica *Replica }

func (f feed) ReceiveDatagram(datagram []byte, now time.Time) error {
	return f.replica.receiveDatagram(datagram, now)
}

func (f feed) ReceiveMessage(message []byte) error {
	if len(message) > 0 && message[0] == protocol.NoticeMessage|protocol.Droppable {
		message = append([]byte{protocol.NoticeMessage}, message[1:]...) // as the transport would
	}
	return f.replica.receiveMessage(message)
}

func (f feed) Flush(now time.Time, datagram, message func([]byte)) {
	f.replica.flush(now, datagram, message)
}
