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

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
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
		&tls.Config{NextProtos: []string{protocol.ALPN}, InsecureSkipVerify: true}, &quic.Config{EnableDatagrams: datagrams})
	must(t, err)
	t.Cleanup(func() { must(t, conn.CloseWithError(0, "")) })
	stream, err := conn.OpenStreamSync(bounded(t))
	must(t, err)
	return &raw{conn, t, stream, bufio.NewReader(stream)}
}

func hello(version int, name string) []byte {
	return protocol.AppendFrame(nil, (&protocol.Hello{Version: version, Guest: name}).Message())
}

func loginRaw(t *testing.T, address, name string) *raw {
	t.Helper()
	r := dialRaw(t, address, true)
	r.write(hello(protocol.Version, name))
	_, err := protocol.ReadWelcome(r.expect(protocol.WelcomeMessage))
	must(t, err)
	r.expect(protocol.NodesMessage)
	return r
}

// expect returns the next message, which must be of that type.
func (r *raw) expect(kind byte) []byte {
	r.t.Helper()
	message, err := protocol.ReadFrame(r.messages, protocol.MaxServerMessage)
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

func (r *raw) snapshot() (header protocol.Header) {
	r.t.Helper()
	datagram, err := r.ReceiveDatagram(bounded(r.t))
	must(r.t, err)
	in := codec.NewReader(datagram[1:])
	header.Read(&in)
	must(r.t, in.Err())
	return header
}

// endsWith repeats a datagram, if there is one, until the server has closed the connection.
func (r *raw) endsWith(datagram []byte, code protocol.Code, reason string) {
	r.t.Helper()
	eventually(r.t, "the server closes the connection", func() bool {
		if datagram != nil {
			_ = r.SendDatagram(datagram) // it fails once the connection is closed
		}
		return r.Context().Err() != nil
	})
	err := context.Cause(r.Context())
	closed, ok := errors.AsType[*quic.ApplicationError](err)
	if !ok || !closed.Remote || protocol.Code(closed.ErrorCode) != code || !strings.Contains(closed.ErrorMessage, reason) {
		r.t.Errorf("the connection ended with %v, want the code %s and %q", err, code, reason)
	}
}

func TestBadOpeningsAreRefusedWithAReason(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	for _, bad := range []struct {
		name    string
		opening []byte
		code    protocol.Code
		reason  string
	}{
		{"a later version", hello(protocol.Version+1, "ann"), protocol.CodeVersion, "update the server"},
		{"no version", hello(0, "ann"), protocol.CodeVersion, "update the client"},
		{"a logout", protocol.AppendFrame(nil, []byte{protocol.LogoutMessage}), protocol.CodeProtocol, "must be a hello"},
		{"broken JSON", protocol.AppendFrame(nil, []byte{protocol.HelloMessage, '{'}), protocol.CodeProtocol, "must be a hello"},
		{"a long hello", binary.AppendUvarint(nil, protocol.MaxHello+1), protocol.CodeProtocol, "8193 bytes, and the most is 8192"},
		{"a long input", binary.AppendUvarint(hello(protocol.Version, "eve"), 1<<17), protocol.CodeProtocol, "the most is 65552"},
		{"a huge length", binary.AppendUvarint(nil, 1<<40), protocol.CodeProtocol, "too long"},
		{"an unknown message", protocol.AppendFrame(hello(protocol.Version, "bob"), []byte{200}), protocol.CodeProtocol, "unknown type"},
		{"a cut input", protocol.AppendFrame(hello(protocol.Version, "cat"), []byte{protocol.InputMessage, 0}), protocol.CodeProtocol, ""},
	} {
		t.Log(bad.name)
		r := s.dialRaw(true)
		r.write(bad.opening)
		r.endsWith(nil, bad.code, bad.reason)
	}

	r := s.dialRaw(false)
	r.write(hello(protocol.Version, "dan"))
	r.endsWith(nil, protocol.CodeProtocol, "enable QUIC datagrams")
	r = s.dialRaw(true)
	must(t, r.stream.Close())
	r.endsWith(nil, protocol.CodeProtocol, "must stay open")

	if version, protocol := s.Refusals("version"), s.Refusals("protocol"); version != 2 || protocol != 9 {
		t.Errorf("counted %v wrong versions and %v protocol errors, want 2 and 9", version, protocol)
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
		r.write(protocol.AppendFrame(nil, protocol.AppendInputMessage(nil, 0, item(addReliablyInput, v))))
		inputs := protocol.Inputs{Newest: uint16(i), Count: 1, Items: [protocol.MaxRepeats][]byte{item(addInput, v)}}
		// A datagram may be lost, and a repeat counts for nothing.
		until(t, watcher, "the input has been judged", func(replica *client.Replica) bool {
			must(t, r.SendDatagram(inputs.Append(nil)))
			return total(replica) == 2 || s.Refusals("invalid_input") == float64(2*(i+1))
		})
	}
	if n := s.Refusals("invalid_input"); n != float64(2*len(bad)) {
		t.Errorf("counted %v invalid inputs, want %d", n, 2*len(bad))
	}
	if faults := s.Metric(`faults_total{kind="hero"}`); faults > 0 {
		t.Errorf("%v bad inputs reached the game", faults)
	}
}

func TestClientThatAcknowledgesWhatItHasNotReceivedIsDropped(t *testing.T) {
	t.Parallel()
	s := start(t, settings(t))
	acknowledgement := func(seq uint16, receipt uint32) []byte {
		return (&protocol.Inputs{Ack: protocol.Ack{Seq: seq, Receipt: receipt, Bits: 1}}).Append(nil)
	}
	for name, lie := range map[string]func(got protocol.Header) []byte{
		"unsent":  func(got protocol.Header) []byte { return acknowledgement(got.Seq+20000, got.Receipt) },
		"guessed": func(got protocol.Header) []byte { return acknowledgement(got.Seq, got.Receipt+1) },
	} {
		r := s.loginRaw(name)
		// Honest acknowledgements keep it connected, also across the wrap of their numbers.
		for range 10 {
			got := r.snapshot()
			must(t, r.SendDatagram(acknowledgement(got.Seq, got.Receipt)))
		}
		r.endsWith(lie(r.snapshot()), protocol.CodeProtocol, "did not receive")
	}
}
