package protocol_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

var update = flag.Bool("update", false, "rewrite docs/vectors.json")

const (
	vectorsFile = "../../docs/vectors.json"
	manualFile  = "../../docs/protocol.md"
)

type vectors struct {
	Version  int       `json:"version"`
	Values   []value   `json:"values"`
	Hello    message   `json:"hello"`
	Welcome  message   `json:"welcome"`
	Session  []step    `json:"session"`
	Invalid  []invalid `json:"invalid"`
	Nodes    message   `json:"nodes"`
	Eras     []era     `json:"eras"`
	Revision revision  `json:"revision"`
}

type value struct {
	Type  json.RawMessage `json:"type"`
	Value json.RawMessage `json:"value"`
	Hex   string          `json:"hex"`
}

type message struct {
	Hex   string          `json:"hex"`
	Frame string          `json:"frame_prefix"`
	Means json.RawMessage `json:"means"`
}

type step struct {
	Name  string `json:"name"`
	From  string `json:"from"`
	Via   string `json:"via"`
	Hex   string `json:"hex"`
	Means any    `json:"means"`
}

// era holds the first byte of each type of datagram, after that many restarts.
type era struct {
	Restarts protocol.Era `json:"restarts"`
	Snapshot byte         `json:"snapshot"`
	Inputs   byte         `json:"inputs"`
	Relay    byte         `json:"relay"`
}

type invalid struct {
	Name string `json:"name"`
	Hex  string `json:"hex"`
}

// The bytes of these values, and of the invalid snapshots, do not come from the encoders.
var values = [][3]string{
	{`{"type":"bool","size":1}`, `true`, "01"},
	{`{"type":"int","size":2}`, `-300`, "d704"},
	{`{"type":"uint","size":8}`, `1099511627776`, "808080808020"},
	{`{"type":"float","size":4}`, `1.5`, "0000c03f"},
	{`{"type":"float","size":8}`, `-0.1`, "9a9999999999b9bf"},
	{`{"type":"float","size":8,"step":0.25}`, `-2.75`, "15"},
	{`{"type":"id","size":8}`, `"0123456789abcdef"`, "efcdab8967452301"},
	{`{"type":"timer","size":8}`, `300`, "ac02"},
	{`{"type":"text","size":16}`, `"Trésor"`, "075472c3a9736f72"},
	{`{"type":"array","size":4,"len":4,"of":{"type":"uint","size":1}}`, `[0,200]`, "0200c801"},
	{`{"type":"struct","size":2,"fields":[{"name":"Z","type":"bool","size":1},{"name":"A","type":"int","size":1}]}`, `{"A":-1,"Z":false}`, "0001"},
}

const (
	bareHeader = "01" + "fbff" + "00000000" + "feff" + "00" + "00000000" + "0000"
	anyID      = "0100000000000000"
)

var invalidSnapshots = []invalid{
	{"a header cut short", bareHeader[:20]},
	{"a spawn cut short", bareHeader + "0101" + "01000000"},
	{"an unknown kind", bareHeader + "0101" + anyID + "02"},
	{"an unknown field", bareHeader + "0121" + anyID + "00" + "04"},
	{"an int too large for its size", bareHeader + "0121" + anyID + "00" + "01" + "808004"},
	{"a bool of 2", bareHeader + "0121" + anyID + "01" + "01" + "02"},
	{"a float that is NaN", bareHeader + "0121" + anyID + "01" + "08" + "0000c07f"},
	{"a text that is not UTF-8", bareHeader + "0121" + anyID + "01" + "8002" + "01ff"},
	{"an array longer than its type", bareHeader + "0121" + anyID + "01" + "8004" + "05" + "00000000000000000000"},
	{"an unknown notice", bareHeader + "0101" + anyID + "00" + "0103" + "03" + "00"},
	{"a slot above 65535", bareHeader + "80800412"},
}

var must = testkit.Must

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	must(t, err)
	return data
}

func toJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	must(t, err)
	return string(data)
}

func messageOf(data []byte) message {
	frame := protocol.AppendFrame(nil, data)
	return message{hex.EncodeToString(data), hex.EncodeToString(frame[:len(frame)-len(data)]), data[1:]}
}

func load(t *testing.T) (v vectors, text []byte) {
	t.Helper()
	text, err := os.ReadFile(vectorsFile)
	must(t, err)
	must(t, json.Unmarshal(text, &v))
	return v, text
}

func TestTheEncodersProduceTheVectors(t *testing.T) {
	welcome, session := play(t)
	v := vectors{
		Version: protocol.Version, Hello: messageOf((&protocol.Hello{Version: protocol.Version, Guest: "ada"}).Message()),
		Welcome: messageOf(welcome), Session: session, Invalid: invalidSnapshots, Nodes: messageOf(someNodes.Message()),
		Revision: revisionOf(t, welcome),
	}
	for _, restarts := range []protocol.Era{0, 1, 15, 16, 17} {
		first := []byte{protocol.SnapshotDatagram, protocol.InputsDatagram, protocol.RelayDatagram}
		for i := range first {
			restarts.Stamp(first[i:])
		}
		v.Eras = append(v.Eras, era{restarts, first[0], first[1], first[2]})
	}
	for _, row := range values {
		v.Values = append(v.Values, value{json.RawMessage(row[0]), json.RawMessage(row[1]), row[2]})
	}
	made, err := json.MarshalIndent(v, "", " ")
	must(t, err)
	if made = append(made, '\n'); *update {
		must(t, os.WriteFile(vectorsFile, made, 0o600))
	}
	if _, text := load(t); !bytes.Equal(text, made) {
		t.Error("docs/vectors.json is not what the encoders produce: if the change is meant, run go test ./internal/protocol -update")
	}
}

func TestValuesHaveTheirVectorsBytes(t *testing.T) { onEachRelease(t, checkValues) }

func checkValues(t *testing.T, v vectors) {
	for _, c := range v.Values {
		var typ schema.Type
		var want any
		must(t, json.Unmarshal(c.Type, &typ))
		must(t, typ.Arrange())
		must(t, json.Unmarshal(c.Value, &want))
		r := codec.NewReader(unhex(t, c.Hex))
		read := typ.ReadWire(&r, nil, world.MaxMessageBytes)
		must(t, r.Finish())
		if got := toJSON(t, typ.Value(read, 0)); got != toJSON(t, want) {
			t.Errorf("%s was read as %s, want %s", c.Hex, got, c.Value)
		}
		if n, ok := want.(float64); ok && typ.Base == schema.Uint {
			want = uint64(n)
		}
		written, err := typ.AppendValue(nil, want, true)
		must(t, err)
		if got := hex.EncodeToString(typ.AppendWire(nil, written)); got != c.Hex {
			t.Errorf("%s was written as %s, want %s", c.Value, got, c.Hex)
		}
	}
}

func TestTheClientReadsTheVectors(t *testing.T) { onEachRelease(t, checkSession) }

func checkSession(t *testing.T, v vectors) {
	l := listen(t, unhex(t, v.Welcome.Hex))
	for _, s := range v.Session {
		if s.From != "server" {
			continue
		}
		if got, want := toJSON(t, l.hear(t, s.Via, unhex(t, s.Hex))), toJSON(t, s.Means); got != want {
			t.Errorf("%s:\n got %s\nwant %s", s.Name, got, want)
		}
	}
	receive := func(text string) error {
		return listen(t, unhex(t, v.Welcome.Hex)).ReceiveDatagram(unhex(t, text), time.Time{})
	}
	must(t, receive(bareHeader+"0101"+anyID+"00"))
	for _, c := range v.Invalid {
		if receive(c.Hex) == nil {
			t.Errorf("%s was accepted", c.Name)
		}
	}
}

func TestTheManualShowsOnlyRealVectors(t *testing.T) {
	v, _ := load(t)
	known := map[string]bool{v.Hello.Frame + v.Hello.Hex: true}
	for _, taken := range v.Revision.Taken {
		known[taken.Frame+taken.Hex] = true
	}
	for _, s := range v.Session {
		known[s.Hex] = true
	}
	manual, err := os.ReadFile(manualFile)
	must(t, err)
	blocks := regexp.MustCompile("(?s)```vector\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(blocks) < 4 {
		t.Errorf("the manual shows %d vectors", len(blocks))
	}
	for _, block := range blocks {
		shown := strings.Join(strings.Fields(regexp.MustCompile("#.*").ReplaceAllString(string(block[1]), "")), "")
		if !known[shown] {
			t.Errorf("the manual shows %s, which is not in the vectors", shown)
		}
	}
	for code := protocol.CodeLoggedOut; code.String() != "unknown"; code++ {
		if row := fmt.Sprintf("| %d | `%s` | %s |", code, code, map[bool]string{true: "yes", false: "no"}[code.Retry()]); !bytes.Contains(manual, []byte(row)) {
			t.Errorf("the manual lacks the row %q", row)
		}
	}
}
