package protocol_test

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// Snapshots and welcomes are fuzzed where they are applied, in package client.

var someNodes = protocol.Nodes{
	Self:   protocol.Endpoint{Node: "a", Address: "192.0.2.1:7777", CertificateSHA256: "aa", BrowserSHA256: []string{"a1", "a2"}},
	Others: []protocol.Endpoint{{Node: "b", Address: "[2001:db8::2]:7777", CertificateSHA256: "bb"}}, PatienceMillis: 2000,
}

func FuzzStream(f *testing.F) {
	hello := protocol.AppendFrame([]byte{0}, (&protocol.Hello{Version: protocol.Version, Guest: "ada"}).Message())
	f.Add(hello)
	f.Add(protocol.AppendFrame(protocol.AppendFrame(hello, protocol.AppendInputMessage(nil, 7, []byte{1, 2})), []byte{protocol.LogoutMessage}))
	f.Add(protocol.AppendFrame(nil, someNodes.Message()))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		for stream := bufio.NewReader(bytes.NewReader(data)); ; {
			message, err := protocol.ReadFrame(stream, protocol.MaxClientMessage)
			if err != nil {
				return
			}
			if len(message) == 0 || len(message) > protocol.MaxClientMessage {
				t.Fatalf("a message has %d bytes", len(message))
			}
			if hello, refusal := protocol.ReadHello(message); refusal == nil {
				if again, _ := protocol.ReadHello(hello.Message()); !bytes.Equal(again.Message(), hello.Message()) {
					t.Fatalf("%+v became %+v", hello, again)
				}
			}
			seen, item, err := protocol.ReadInputMessage(message[1:])
			if err == nil && (len(item) == 0 || !bytes.Equal(protocol.AppendInputMessage(nil, seen, item)[1:], message[1:])) {
				t.Fatalf("%x was read as %d and %x", message, seen, item)
			}
			if why, err := protocol.ReadRefusal(message[1:]); err == nil && !bytes.Equal(why.Message()[1:], message[1:]) {
				t.Fatalf("%x was read as %+v", message, why)
			}
			if nodes, err := protocol.ReadNodes(message[1:]); err == nil {
				if again, err := protocol.ReadNodes(nodes.Message()[1:]); err != nil || !bytes.Equal(again.Message(), nodes.Message()) {
					t.Fatalf("%+v became %+v, %v", nodes, again, err)
				}
			}
		}
	})
}

func FuzzInputs(f *testing.F) {
	f.Add((&protocol.Inputs{Ack: protocol.Ack{Seq: protocol.FirstSeq, Receipt: 9, Bits: 1}}).Append(nil)[1:])
	f.Add((&protocol.Inputs{Newest: 2, Seen: 5, Count: 3, Items: [protocol.MaxRepeats][]byte{{0, 2}, {0, 2}, {1}}}).Append(nil)[1:])
	f.Fuzz(func(t *testing.T, body []byte) {
		var in, again protocol.Inputs
		if in.Read(body) != nil {
			return
		}
		if err := again.Read(in.Append(nil)[1:]); err != nil || again.Ack != in.Ack || in.Count > 0 && !reflect.DeepEqual(in, again) {
			t.Fatalf("%+v became %+v, %v", in, again, err)
		}
	})
}
