package client_test

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

// golden returns the welcome of the protocol's vectors, and what the server sends after it.
// Its kind 0 is the avatar, and kind 1 a chest that is seen from 1,000 units.
func golden(t testing.TB) (welcome []byte, sent [][]byte) {
	t.Helper()
	var file struct {
		Welcome struct{ Hex string }
		Session []struct{ From, Hex string }
	}
	text, err := os.ReadFile("../../docs/vectors.json")
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range file.Session {
		if data, _ := hex.DecodeString(step.Hex); step.From == "server" {
			sent = append(sent, data)
		}
	}
	welcome, _ = hex.DecodeString(file.Welcome.Hex)
	return welcome, sent
}

// forger writes snapshots by hand, so that it can say what no server would.
type forger struct {
	local.Client
	t      *testing.T
	header protocol.Header
	errors []string
}

// newForger returns a replica on tick 65,534 with its avatar, and a chest in slot 1 at x = 100.
func newForger(t *testing.T) *forger {
	t.Helper()
	f := &forger{t: t, header: protocol.Header{Seq: protocol.FirstSeq - 1, Tick: 65533}}
	welcome, _ := golden(t)
	var err error
	if f.Client, err = local.NewClient(welcome, client.Handlers{ViewError: func(err error) { f.errors = append(f.errors, err.Error()) }}); err != nil {
		t.Fatal(err)
	}
	f.send(spawnRecord(0, f.Avatar(), 0, protocol.IsMine, 0), spawnRecord(1, 7, 1, 0, 100))
	return f
}

func (f *forger) send(records ...[]byte) {
	f.t.Helper()
	f.header.Seq++
	f.header.Tick++
	if err := f.ReceiveDatagram(append(f.header.Append(nil), slices.Concat(records...)...), time.Time{}); err != nil {
		f.t.Fatal(err)
	}
}

func withMotion(start []byte, x, speed int64, yaw world.Angle) []byte {
	var motion protocol.Motion
	motion.Set(world.Point{X: x * world.Precision}, world.Point{X: speed * world.Precision}, yaw)
	start[1] |= byte(motion.Flags(&world.Point{}))
	return motion.Append(start, &world.Point{})
}

func spawnRecord(slot int, id client.ID, kind byte, flags protocol.Op, x int64) []byte {
	return withMotion(append(codec.AppendU64(protocol.AppendRecordStart(nil, slot, protocol.OpSpawn|flags), id), kind), x, 0, 0)
}

func moveRecord(slot int, x, speed int64, yaw world.Angle) []byte {
	return withMotion(protocol.AppendRecordStart(nil, slot, protocol.OpUpdate), x, speed, yaw)
}

func despawnRecord(slot int, reason client.Reason) []byte {
	return protocol.AppendRecordStart(nil, slot, protocol.OpDespawn|protocol.Op(reason)<<protocol.ReasonShift)
}

func TestEachViewErrorFiresOnAPlantedFault(t *testing.T) {
	says := func(records ...[]byte) func(*forger) { return func(f *forger) { f.send(records...) } }
	for name, c := range map[string]struct {
		plant func(*forger)
		want  string
	}{
		"an update of nothing":    {says(moveRecord(2, 0, 0, 0)), "holds nothing"},
		"a second spawn":          {says(spawnRecord(2, 7, 1, 0, 100)), "while slot 1 holds"},
		"a slot taken twice":      {says(spawnRecord(1, 8, 1, 0, 100)), "while slot 1 holds"},
		"out of range, but near":  {says(despawnRecord(1, client.ReasonOutOfRange)), `"range"`},
		"over a cap not reached":  {says(despawnRecord(1, client.ReasonOverCap)), "0 of 256"},
		"filtered with no filter": {says(despawnRecord(1, client.ReasonFiltered)), `"filter"`},
		"a chest logs out":        {says(despawnRecord(1, client.ReasonLoggedOut)), `"logout"`},
		"a player despawns":       {says(spawnRecord(2, 8, 0, 0, 5), despawnRecord(2, client.ReasonDespawned)), `"despawn"`},
		"one's own out of range":  {says(spawnRecord(2, 8, 1, protocol.IsMine, 5000), despawnRecord(2, client.ReasonOutOfRange)), `"range"`},
		"the avatar despawns":     {says(despawnRecord(0, client.ReasonTeleported)), `"teleport"`},
		"no reason":               {says(despawnRecord(1, 0)), `"none"`},
		"an entity jumps":         {says(moveRecord(1, 230, 0, 0)), "jumped 130"},
		"the avatar jumps":        {func(f *forger) { f.header.Pos.Y = 102 * world.Precision; f.send() }, "avatar jumped 102"},
		"time runs backwards":     {func(f *forger) { f.header.Tick -= 2; f.send() }, "earlier tick"},

		"a later reason":        {says(despawnRecord(1, 63)), ""},
		"a repeated spawn":      {says(spawnRecord(1, 7, 1, 0, 100)), ""},
		"a despawn of nothing":  {says(despawnRecord(2, client.ReasonDespawned)), ""},
		"out of range, and far": {says(spawnRecord(2, 8, 1, 0, 1000), despawnRecord(2, client.ReasonOutOfRange)), ""},
		"the longest step":      {says(moveRecord(1, 200, 0, 0)), ""},
		"the avatar's teleport": {func(f *forger) { f.header.Pos.Y, f.header.Teleports = 9000, 1; f.send() }, ""},
		"the cap, after a loss": {func(f *forger) { f.header.Seq++; f.send(despawnRecord(1, client.ReasonOverCap)) }, ""},
	} {
		f := newForger(t)
		c.plant(f)
		if got := strings.Join(f.errors, "\n"); f.Stats().ViewErrors != min(len(c.want), 1) || !strings.Contains(got, c.want) {
			t.Errorf("%s: got the errors %q, want %q", name, got, c.want)
		}
	}
}

func TestAtInterpolatesBetweenKeyframesAndExtrapolatesALittle(t *testing.T) {
	f := newForger(t)
	start := float64(f.Tick())
	f.send(moveRecord(1, 110, 10, 0x7000))
	f.send()
	f.send(moveRecord(1, 150, 20, 0x9000))
	e := f.Entity(7)
	for ticks, want := range map[float64]float64{-5: 100, 0: 100, 0.5: 105, 2: 120, 2.5: 135, 4.5: 180, 11: 310, 500: 310} {
		if pos, _ := e.At(start + ticks); pos != (geom.Vec3{X: want}) {
			t.Errorf("after %g ticks it is at %v, want x = %g", ticks, pos, want)
		}
	}
	if _, yaw := e.At(start + 2.5); math.Abs(yaw) != math.Pi {
		t.Errorf("halfway through a turn across ±π the yaw is %g", yaw)
	}
	if math.Abs(e.Vel().X-20/0.033) > 1e-6 {
		t.Errorf("its velocity is %v", e.Vel())
	}
}

func TestTheClockFollowsTheServersSpeed(t *testing.T) {
	f, now := newForger(t), time.Unix(0, 0)
	f.header.Slowdown = 128
	for range 100 {
		f.header.Seq++
		f.header.Tick++
		now = now.Add(2 * f.Period())
		if err := f.ReceiveDatagram(f.header.Append(nil), now); err != nil {
			t.Fatal(err)
		}
	}
	later := now.Add(f.Period())
	if server, screen := f.ServerTick(later)-float64(f.Tick()), f.ScreenTick(later)-float64(f.Tick()); math.Abs(server-0.5) > 0.01 || math.Abs(screen+0.5) > 0.01 {
		t.Errorf("at half speed, one period after a snapshot, the server is %+g ticks on and the screen %+g", server, screen)
	}
}

func TestFieldsAreReadByName(t *testing.T) {
	welcome, sent := golden(t)
	r, err := local.NewClient(welcome, client.Handlers{})
	if err != nil || r.ReceiveDatagram(sent[0], time.Time{}) != nil || r.ReceiveDatagram(sent[1], time.Time{}) != nil {
		t.Fatal("the vectors were refused: ", err)
	}
	e := r.Entity(0x0123456789abcdef)
	if !e.Bool("Open") || e.Int("Depth") != -300 || e.Float("Tilt") != -2.75 || e.Text("Label") != "Trésor" || e.Ref("Keeper") == 0 ||
		e.Int("Tilt") != 0 || e.Text("Missing") != "" {
		t.Error("a getter gave the wrong value")
	}
	got := struct {
		Depth int
		Label string
		Slots []struct{ Item int }
		Glow  any
		Extra string
	}{Extra: "kept"}
	if err := e.Decode(&got); err != nil || got.Depth != -300 || got.Label != "Trésor" || got.Glow != 1.5 || got.Extra != "kept" ||
		len(got.Slots) != 3 || got.Slots[2].Item != 200 {
		t.Errorf("decoded %+v, %v", got, err)
	}
	for _, target := range []any{got, &struct{ Depth int8 }{}, &struct{ Open string }{}, &struct{ Slots [2]struct{} }{}} {
		if e.Decode(target) == nil {
			t.Errorf("it was decoded into a %T", target)
		}
	}
}

func TestAnInputIsRoundedAsTheServerWillSeeItOrRefused(t *testing.T) {
	f := newForger(t)
	if in, err := f.Encode("walk", map[string]float64{"X": 0.8}); err != nil || in.Float("X") != 1 {
		t.Errorf("0.8 in steps of 0.5 became %g, %v", in.Float("X"), err)
	}
	for want, err := range map[string]error{
		`no input "fly"`:   f.Send("fly", nil),
		`no field "Z"`:     f.Send("walk", struct{ Z int }{}),
		"300 does not fit": f.Send("buy", map[string]int{"Item": 300}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// exercise feeds a replica, and then uses all of it. It must not panic, or list what it cannot find.
func exercise(t *testing.T, r local.Client, sent [][]byte) {
	t.Helper()
	now := time.Unix(0, 0)
	for _, data := range sent {
		_, _ = r.ReceiveDatagram(data, now), r.ReceiveMessage(data)
	}
	listed := 0
	for e := range r.Others() {
		var fields any
		if listed++; r.Entity(e.ID) != e || e.Decode(&fields) != nil {
			t.Fatalf("%s is listed, but cannot be found or read", e.ID)
		}
		e.At(r.ScreenTick(now))
	}
	if listed != r.Len() {
		t.Fatalf("%d of %d are listed", listed, r.Len())
	}
	_, _ = r.Send("walk", nil), r.Send("buy", nil)
	r.Flush(now, func([]byte) {}, func([]byte) {})
}

func FuzzWelcome(f *testing.F) {
	welcome, sent := golden(f)
	f.Add(welcome)
	f.Add([]byte("\x02" + `{"version":2,"world":{"tick_us":1,"kinds":[{"fields":[{"type":"array","len":9,"of":{"type":"struct"}}]}]}}`))
	f.Fuzz(func(t *testing.T, welcome []byte) {
		if r, err := local.NewClient(welcome, client.Handlers{}); err == nil {
			exercise(t, r, sent)
		}
	})
}

func FuzzSnapshots(f *testing.F) {
	welcome, sent := golden(f)
	for i := 1; i < len(sent); i++ {
		f.Add(sent[i-1], sent[i])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r, err := local.NewClient(welcome, client.Handlers{})
		if err != nil {
			t.Fatal(err)
		}
		exercise(t, r, [][]byte{sent[0], sent[1], first, second})
	})
}
