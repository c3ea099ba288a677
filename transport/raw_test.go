package transport_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// raw is a client that says only what a test has it say.
type raw struct {
	*quic.Conn
	t        *testing.T
	stream   *quic.Stream
	messages *bufio.Reader
}

func (s *server) dialRaw(datagrams bool) *raw { return dialRaw(s.t, s.Status().Address, datagrams) }
func (s *server) loginRaw(name string) *raw   { return loginRaw(s.t, s.Status().Address, name) }

func dialRaw(t *testing.T, address string, datagrams bool) *raw {
	t.Helper()
	conn, err := quic.DialAddr(bounded(t), address,
		&tls.Config{NextProtos: []string{wire.ALPN}, InsecureSkipVerify: true}, &quic.Config{EnableDatagrams: datagrams})
	must(t, err)
	t.Cleanup(func() { must(t, conn.CloseWithError(0, "")) })
	stream, err := conn.OpenStreamSync(bounded(t))
	must(t, err)
	return &raw{conn, t, stream, bufio.NewReader(stream)}
}

func hello(version int, name string) []byte {
	return wire.AppendFrame(nil, (&wire.Hello{Version: version, Guest: name}).Message())
}

func loginRaw(t *testing.T, address, name string) *raw {
	t.Helper()
	r := dialRaw(t, address, true)
	r.write(hello(wire.Version, name))
	_, err := wire.ReadWelcome(r.expect(wire.WelcomeMessage))
	must(t, err)
	r.expect(wire.NodesMessage)
	return r
}

// expect returns the next message, which must be of that type.
func (r *raw) expect(kind byte) []byte {
	r.t.Helper()
	message, err := wire.ReadFrame(r.messages, wire.MaxServerMessage)
	if must(r.t, err); message[0] != kind {
		r.t.Fatalf("got a message of type %d, want %d", message[0], kind)
	}
	return message
}

func (r *raw) write(data []byte) {
	r.t.Helper()
	_, err := r.stream.Write(data)
	must(r.t, err)
}

func (r *raw) snapshot() (header wire.Header) {
	r.t.Helper()
	datagram, err := r.ReceiveDatagram(bounded(r.t))
	must(r.t, err)
	in := codec.NewReader(datagram[1:])
	header.Read(&in)
	must(r.t, in.Err())
	return header
}

// endsWith repeats a datagram, if there is one, until the server has closed the connection.
func (r *raw) endsWith(datagram []byte, code wire.Code, reason string) {
	r.t.Helper()
	eventually(r.t, "the server closes the connection", func() bool {
		if datagram != nil {
			_ = r.SendDatagram(datagram) // it fails once the connection is closed
		}
		return r.Context().Err() != nil
	})
	err := context.Cause(r.Context())
	closed, ok := errors.AsType[*quic.ApplicationError](err)
	if !ok || !closed.Remote || wire.Code(closed.ErrorCode) != code || !strings.Contains(closed.ErrorMessage, reason) {
		r.t.Errorf("the connection ended with %v, want the code %s and %q", err, code, reason)
	}
}

func TestBadOpeningsAreRefusedWithAReason(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	for _, bad := range []struct {
		name    string
		opening []byte
		code    wire.Code
		reason  string
	}{
		{"a later version", hello(wire.Version+1, "ann"), wire.CodeVersion, "update the older one"},
		{"no version", hello(0, "ann"), wire.CodeVersion, "update the older one"},
		{"a logout", wire.AppendFrame(nil, []byte{wire.LogoutMessage}), wire.CodeProtocol, "must be a hello"},
		{"broken JSON", wire.AppendFrame(nil, []byte{wire.HelloMessage, '{'}), wire.CodeProtocol, "must be a hello"},
		{"a huge length", binary.AppendUvarint(nil, 1<<40), wire.CodeProtocol, "too long"},
		{"an unknown message", wire.AppendFrame(hello(wire.Version, "bob"), []byte{200}), wire.CodeProtocol, "unknown type"},
		{"a cut input", wire.AppendFrame(hello(wire.Version, "cat"), []byte{wire.InputMessage, 0}), wire.CodeProtocol, ""},
	} {
		t.Log(bad.name)
		r := s.dialRaw(true)
		r.write(bad.opening)
		r.endsWith(nil, bad.code, bad.reason)
	}

	r := s.dialRaw(false)
	r.write(hello(wire.Version, "dan"))
	r.endsWith(nil, wire.CodeProtocol, "enable QUIC datagrams")
	r = s.dialRaw(true)
	must(t, r.stream.Close())
	r.endsWith(nil, wire.CodeProtocol, "must stay open")

	if version, protocol := s.refusals("version"), s.refusals("protocol"); version != 2 || protocol != 7 {
		t.Errorf("counted %v wrong versions and %v protocol errors, want 2 and 7", version, protocol)
	}
	login(t, client.Dial, s.options("ann"))
}

func TestHazardInputsThatAreNoNumbersAreRefusedAndCounted(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	watcher, r := login(t, client.Dial, s.options("watcher")), s.loginRaw("ann")
	item := func(index byte, v float64) []byte {
		return binary.LittleEndian.AppendUint64([]byte{index}, math.Float64bits(v))
	}
	total := func(replica *client.Replica) float64 {
		if ann := replica.Entity(region.PlayerID("ann")); ann != nil {
			return ann.Float("Total")
		}
		return 0
	}

	bad := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e38}
	for i, v := range append(bad, 1) {
		r.write(wire.AppendFrame(nil, wire.AppendInputMessage(nil, 0, item(addReliablyInput, v))))
		inputs := wire.Inputs{Newest: uint16(i), Count: 1, Items: [wire.MaxRepeats][]byte{item(addInput, v)}}
		// A datagram may be lost, and a repeat counts for nothing.
		until(t, watcher, "the input has been judged", func(replica *client.Replica) bool {
			must(t, r.SendDatagram(inputs.Append(nil)))
			return total(replica) == 2 || s.refusals("invalid_input") == float64(2*(i+1))
		})
	}
	if n := s.refusals("invalid_input"); n != float64(2*len(bad)) {
		t.Errorf("counted %v invalid inputs, want %d", n, 2*len(bad))
	}
	if faults := s.metric(`faults_total{kind="hero"}`); faults > 0 {
		t.Errorf("%v bad inputs reached the game", faults)
	}
}

func TestClientThatAcknowledgesWhatItHasNotReceivedIsDropped(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	acknowledgement := func(seq uint16, receipt uint32) []byte {
		return (&wire.Inputs{Ack: wire.Ack{Seq: seq, Receipt: receipt, Bits: 1}}).Append(nil)
	}
	for name, lie := range map[string]func(got wire.Header) []byte{
		"unsent":  func(got wire.Header) []byte { return acknowledgement(got.Seq+20000, got.Receipt) },
		"guessed": func(got wire.Header) []byte { return acknowledgement(got.Seq, got.Receipt+1) },
	} {
		r := s.loginRaw(name)
		// Honest acknowledgements keep it connected, also across the wrap of their numbers.
		for range 10 {
			got := r.snapshot()
			must(t, r.SendDatagram(acknowledgement(got.Seq, got.Receipt)))
		}
		r.endsWith(lie(r.snapshot()), wire.CodeProtocol, "did not receive")
	}
}
