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

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

var update = flag.Bool("update", false, "rewrite docs/vectors.json")

const (
	vectorsFile = "../../docs/vectors.json"
	manualFile  = "../../docs/protocol.md"
)

type vectors struct {
	Version              int              `json:"version"`
	Values               []value          `json:"values"`
	Differences          []difference     `json:"differences"`
	InvalidValues        []invalidValue   `json:"invalid_values"`
	Hello                message          `json:"hello"`
	Welcome              message          `json:"welcome"`
	Session              []step           `json:"session"`
	Sessions             []namedSession   `json:"sessions"`
	Invalid              []invalid        `json:"invalid"`
	Nodes                message          `json:"nodes"`
	Eras                 []era            `json:"eras"`
	Taken                []message        `json:"taken"`
	Transfer             transfer         `json:"transfer"`
	Resume               resume           `json:"resume"`
	Unsent               unsent           `json:"unsent"`
	Certificate          certificate      `json:"certificate"`
	MaxDatagramFrameSize int              `json:"max_datagram_frame_size"`
	Prediction           []predictionStep `json:"prediction"`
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

const (
	bareHeader = "01" + "fbff" + "00000000" + "feff" + "00" + "00000000" + "0000"
	anyID      = "0100000000000000"
)

// The bytes of these do not come from the encoders.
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
	{"an unknown notice", bareHeader + "0101" + anyID + "00" + "0103" + "01" + "03"},
	{"a block cut short", bareHeader + "00ff" + "02" + "00"},
	{"values outside a state message", bareHeader + "0101" + anyID + "00" + "0107" + "01" + "00"},
	{"a global outside a state message", bareHeader + "0013" + "01" + "00"},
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
		Values: values, Differences: differences, InvalidValues: invalidValues,
		Sessions:             []namedSession{playStates(t), playParts(t), playGlobals(t), playHeightsAndSizes(t), playALaterServer(t), playRest(t)},
		MaxDatagramFrameSize: protocol.MinDatagramFrame, Prediction: playPrediction(t), Transfer: transferVectors(),
	}
	v.addLogin(t, welcome)
	for _, restarts := range []protocol.Era{0, 1, 15, 16, 17} {
		first := []byte{protocol.SnapshotDatagram, protocol.InputsDatagram, protocol.RelayDatagram}
		for i := range first {
			restarts.Stamp(first[i:])
		}
		v.Eras = append(v.Eras, era{restarts, first[0], first[1], first[2]})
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

func TestTheClientReadsTheVectors(t *testing.T) { onEachRelease(t, checkSession) }

func (v *vectors) allSessions() []namedSession {
	return append([]namedSession{{Welcome: v.Welcome, Steps: v.Session}}, v.Sessions...)
}

func checkSession(t *testing.T, v vectors) {
	for _, session := range v.allSessions() {
		l := listen(t, unhex(t, session.Welcome.Hex))
		for _, s := range session.Steps {
			if s.From != "server" {
				continue
			}
			var got any // which puts numbers in the form that the file's have
			must(t, json.Unmarshal([]byte(toJSON(t, l.hear(t, s.Via, unhex(t, s.Hex)))), &got))
			if got, want := toJSON(t, got), toJSON(t, s.Means); got != want {
				t.Errorf("%s:\n got %s\nwant %s", s.Name, got, want)
			}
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
	known := map[string]bool{v.Hello.Frame + v.Hello.Hex: true, v.Transfer.Switch.Frame + v.Transfer.Switch.Hex: true}
	for _, taken := range v.Taken {
		known[taken.Frame+taken.Hex] = true
	}
	for _, session := range v.allSessions() {
		for _, s := range session.Steps {
			known[s.Hex] = true
		}
	}
	for _, c := range v.Differences {
		known[c.Hex] = true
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
