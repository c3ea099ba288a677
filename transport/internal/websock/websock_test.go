package websock

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

var must = testkit.Must

// pipe joins a WebSocket's two ends in memory, with no buffer between them.
type pipe struct {
	*httptest.ResponseRecorder
	near, far net.Conn
	accepted  *websocket.Conn
}

func (p *pipe) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return p.near, bufio.NewReadWriter(bufio.NewReader(p.near), bufio.NewWriter(p.near)), nil
}

func (p *pipe) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	p.accepted, err = websocket.Accept(p, r, nil)
	return &http.Response{StatusCode: p.Code, Header: p.Header(), Body: p.far}, err
}

func connect(t *testing.T, window int) (*Conn, *websocket.Conn) {
	return (&pipe{ResponseRecorder: httptest.NewRecorder()}).connect(t, window)
}

// connect returns a running Conn and its peer.
func (p *pipe) connect(t *testing.T, window int) (*Conn, *websocket.Conn) {
	p.near, p.far = net.Pipe()
	peer, _, err := websocket.Dial(t.Context(), "ws://pipe", &websocket.DialOptions{HTTPClient: &http.Client{Transport: p}}) //nolint:bodyclose // it is the socket
	must(t, err)
	c := New(p.accepted, p.near, Options{Window: window, Traffic: new(protocol.Traffic)})
	go func() { c.Close(c.Transmit()) }()
	go func() { _ = c.Receive(func() error { return nil }) }()
	t.Cleanup(func() { c.Close(nil); _, _ = peer.CloseNow(), p.accepted.CloseNow() })
	return c, peer
}

func TestASlowReaderGetsFreshDatagramsAndNoGrowingQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := connect(t, 1)
		const tick, ticksPerRead = 30 * time.Millisecond, 5
		for n := range byte(250) {
			must(t, c.SendDatagram([]byte{n}))
			if time.Sleep(tick); n%ticksPerRead != 0 {
				continue
			}
			_, message, err := peer.Read(t.Context())
			must(t, err)
			// The one in the socket was fresh when the last was read.
			if age := time.Duration(n-message[1]) * tick; age > staleAfter+ticksPerRead*tick {
				t.Fatalf("datagram %d has taken %s", message[1], age)
			}
		}
		if time.Sleep(Timeout + time.Second); !errors.Is(context.Cause(c.Context()), net.ErrClosed) {
			t.Error("a peer that reads nothing is kept")
		}
	})
}

func TestAnUnreadStreamHoldsUpNoDatagramWithinItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := connect(t, 1<<20)
		sent := bytes.Repeat([]byte("0123456789"), 6000)
		must(t, peer.Write(t.Context(), websocket.MessageBinary, append([]byte{StreamMessage}, sent...)))
		must(t, peer.Write(t.Context(), websocket.MessageBinary, []byte{DatagramMessage, 7}))
		datagram, err := c.ReceiveDatagram(t.Context())
		must(t, err)
		must(t, peer.CloseNow())
		if got, err := io.ReadAll(c); !bytes.Equal(got, sent) || !errors.Is(err, net.ErrClosed) || !bytes.Equal(datagram, []byte{7}) {
			t.Errorf("got the datagram %v, %d bytes of the stream, and %v", datagram, len(got), err)
		}
	})
}

func TestAPeerThatHasVanishedIsNotKeptThoughWritesSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipe{ResponseRecorder: httptest.NewRecorder()}
		c, _ := p.connect(t, 1)
		go func() { _, _ = io.Copy(io.Discard, p.far) }() // as a kernel's buffer or a proxy does
		c.CloseWhenSilent()
		began := time.Now()
		select {
		case <-c.Context().Done():
		case <-time.After(time.Hour):
		}
		if took, cause := time.Since(began), context.Cause(c.Context()); took != Timeout || !errors.Is(cause, net.ErrClosed) {
			t.Errorf("after %s the connection's end is %v", took, cause)
		}
	})
}

func TestAQuietPeerThatAnswersPingsIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := connect(t, 1)
		go func() { _, _, _ = peer.Read(context.Background()) }()
		c.CloseWhenSilent()
		time.Sleep(10 * Timeout)
		must(t, context.Cause(c.Context()))
	})
}

func TestAPeerCannotSendPastTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, peer := connect(t, 1000)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if peer.Write(ctx, websocket.MessageBinary, make([]byte, MaxMessage)) == nil {
			t.Error("all has been taken")
		}
	})
}
