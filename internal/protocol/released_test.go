package protocol_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// released returns the file with the vectors of a version. -update leaves those alone: clients that
// speak them are in players' hands.
func released(version int) string { return fmt.Sprintf("testdata/released/v%d.json", version) }

func read(t *testing.T, path string) (v vectors) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(text, &v))
	return v
}

// onEachRelease runs a test on the manual's vectors and, once this version is released, on those of then.
func onEachRelease(t *testing.T, test func(t *testing.T, v vectors)) {
	paths, err := filepath.Glob(released(protocol.Version))
	must(t, err)
	for _, path := range append(paths, vectorsFile) {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, read(t, path)) })
	}
}

func TestAClientOfAnEarlierVersionIsToldToUpdate(t *testing.T) {
	for version := 1; version < protocol.Version; version++ {
		_, refusal := protocol.ReadHello(unhex(t, read(t, released(version)).Hello.Hex))
		want := fmt.Sprintf("the client speaks protocol %d and the server %d: update the client", version, protocol.Version)
		if refusal == nil || *refusal != (protocol.Refusal{Code: protocol.CodeVersion, Reason: want}) {
			t.Errorf("its hello gave %v", refusal)
		}
	}
}

func TestTheServerReadsTheVectors(t *testing.T) {
	onEachRelease(t, func(t *testing.T, v vectors) {
		if hello, refusal := protocol.ReadHello(unhex(t, v.Hello.Hex)); refusal != nil || !reflect.DeepEqual(hello, protocol.Hello{Version: v.Version, Guest: "ada"}) {
			t.Errorf("the hello gave %+v, %v", hello, refusal)
		}
		for _, s := range v.Session {
			if s.From != "client" {
				continue
			}
			data, means := unhex(t, s.Hex), s.Means.(map[string]any)
			inputs, _ := means["inputs"].([]any)
			var read, want any
			switch {
			case s.Via == "stream" && data[0] == protocol.InputMessage:
				seen, _, err := protocol.ReadInputMessage(data[1:])
				must(t, err)
				read, want = seen, means["seen"]
			case data[0] == protocol.RelayDatagram:
				read, want = fmt.Sprintf("%x", data[1:]), means["relay"]
			default:
				var in protocol.Inputs
				if must(t, in.Read(data[1:])); !bytes.Equal(in.Append(nil), data) {
					t.Errorf("%s is now written as %x", s.Name, in.Append(nil))
				}
				read, want = []any{map[string]any{"seq": in.Seq, "receipt": in.Receipt, "bits": in.Bits}, in.Count}, []any{means["ack"], len(inputs)}
			}
			if toJSON(t, read) != toJSON(t, want) {
				t.Errorf("%s was read as %v, want %v", s.Name, read, want)
			}
		}
	})
}

func TestTheClientReadsTheNodes(t *testing.T) {
	onEachRelease(t, func(t *testing.T, v vectors) {
		nodes, err := protocol.ReadNodes(unhex(t, v.Nodes.Hex)[1:])
		if must(t, err); toJSON(t, nodes) != toJSON(t, someNodes) {
			t.Errorf("got %+v", nodes)
		}
	})
}
