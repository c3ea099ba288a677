package wire_test

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"

	"github.com/worldmesh/worldmesh/internal/wire"
)

// Snapshots and welcomes are fuzzed where they are applied, in package client.

var someNodes = wire.Nodes{
	Self:   wire.Endpoint{Node: "a", Address: "192.0.2.1:7777", CertificateSHA256: "aa", BrowserSHA256: []string{"a1", "a2"}},
	Others: []wire.Endpoint{{Node: "b", Address: "[2001:db8::2]:7777", CertificateSHA256: "bb"}}, PatienceMillis: 2000,
}

func FuzzStream(f *testing.F) {
	hello := wire.AppendFrame([]byte{0}, (&wire.Hello{Version: wire.Version, Guest: "ada"}).Message())
	f.Add(hello)
	f.Add(wire.AppendFrame(wire.AppendFrame(hello, wire.AppendInputMessage(nil, 7, []byte{1, 2})), []byte{wire.LogoutMessage}))
	f.Add(wire.AppendFrame(nil, someNodes.Message()))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		for stream := bufio.NewReader(bytes.NewReader(data)); ; {
			message, err := wire.ReadFrame(stream, wire.MaxClientMessage)
			if err != nil {
				return
			}
			if len(message) == 0 || len(message) > wire.MaxClientMessage {
				t.Fatalf("a message has %d bytes", len(message))
			}
			if hello, refusal := wire.ReadHello(message); refusal == nil {
				if again, _ := wire.ReadHello(hello.Message()); again != hello {
					t.Fatalf("%+v became %+v", hello, again)
				}
			}
			seen, item, err := wire.ReadInputMessage(message[1:])
			if err == nil && (len(item) == 0 || !bytes.Equal(wire.AppendInputMessage(nil, seen, item)[1:], message[1:])) {
				t.Fatalf("%x was read as %d and %x", message, seen, item)
			}
			if why, err := wire.ReadRefusal(message[1:]); err == nil && !bytes.Equal(why.Message()[1:], message[1:]) {
				t.Fatalf("%x was read as %+v", message, why)
			}
			if nodes, err := wire.ReadNodes(message[1:]); err == nil {
				if again, err := wire.ReadNodes(nodes.Message()[1:]); err != nil || !bytes.Equal(again.Message(), nodes.Message()) {
					t.Fatalf("%+v became %+v, %v", nodes, again, err)
				}
			}
		}
	})
}

func FuzzInputs(f *testing.F) {
	f.Add((&wire.Inputs{Ack: wire.Ack{Seq: wire.FirstSeq, Receipt: 9, Bits: 1}}).Append(nil)[1:])
	f.Add((&wire.Inputs{Newest: 2, Seen: 5, Count: 3, Items: [wire.MaxRepeats][]byte{{0, 2}, {0, 2}, {1}}}).Append(nil)[1:])
	f.Fuzz(func(t *testing.T, body []byte) {
		var in, again wire.Inputs
		if in.Read(body) != nil {
			return
		}
		if err := again.Read(in.Append(nil)[1:]); err != nil || again.Ack != in.Ack || in.Count > 0 && !reflect.DeepEqual(in, again) {
			t.Fatalf("%+v became %+v, %v", in, again, err)
		}
	})
}
