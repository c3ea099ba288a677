package client_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// packet is a message of the stream, or else a datagram.
type packet struct {
	stream bool
	data   []byte
}

// goldenSessions returns the welcome of each of the vectors' further sessions, and what the server sends in it.
func goldenSessions(t testing.TB) (welcomes [][]byte, sent [][]packet) {
	t.Helper()
	var file struct {
		Sessions []struct {
			Welcome struct{ Hex string }
			Steps   []struct{ From, Via, Hex string }
		}
	}
	text, err := os.ReadFile("../../docs/vectors.json")
	must(t, err)
	must(t, json.Unmarshal(text, &file))
	for _, session := range file.Sessions {
		var packets []packet
		for _, step := range session.Steps {
			if data, _ := hex.DecodeString(step.Hex); step.From == "server" {
				packets = append(packets, packet{step.Via == "stream", data})
			}
		}
		welcome, _ := hex.DecodeString(session.Welcome.Hex)
		welcomes, sent = append(welcomes, welcome), append(sent, packets)
	}
	return welcomes, sent
}

func feed(c local.Client, packets ...packet) error {
	for _, p := range packets {
		var err error
		if p.stream {
			err = c.ReceiveMessage(p.data)
		} else {
			err = c.ReceiveDatagram(p.data, time.Time{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rogue returns a replica of the session of state messages, after that many of its packets.
func rogue(t *testing.T, packets int, handlers client.Handlers) local.Client {
	t.Helper()
	welcomes, sent := goldenSessions(t)
	c, err := local.NewClient(welcomes[0], handlers)
	must(t, err)
	must(t, feed(c, sent[0][:min(packets, len(sent[0]))]...))
	return c
}

func TestHandlersHearOfEachFieldAndItemThatChanges(t *testing.T) {
	var calls []func() string // the values are read at the end, since a handler may keep them
	note := func(call func() string) { calls = append(calls, call) }
	rogue(t, 16, client.Handlers{
		Item: func(_ *client.Entity, c client.ItemChange) {
			note(func() string { return fmt.Sprintln(c.Field, c.Op, c.Index, c.Key.Any(), c.Old.Any(), c.New.Any()) })
		},
		Field: func(_ *client.Entity, c client.FieldChange) {
			if c.Field != "Items" {
				note(func() string { return fmt.Sprintln(c.Component+"."+c.Field, c.Old.Any(), c.New.Any()) })
			}
		},
		Change: func(*client.Entity) { note(func() string { return "change\n" }) },
	})
	var got strings.Builder
	for _, call := range calls {
		got.WriteString(call())
	}
	if want := `Items 1 1 <nil> map[Count:1 Item:8] map[Count:2 Item:8]
change
Quests 2 0 bats <nil> 4
bag.Quests map[rats:1] map[bats:4 rats:1]
bag.Pet map[Count:1 Item:3] <nil>
change
.Name ada Zoë
change
Items 3 2 <nil> map[Count:1 Item:9] <nil>
change
.Gold 300 250
Items 2 0 <nil> <nil> map[Count:1 Item:9]
change
`; got.String() != want {
		t.Errorf("the handlers heard\n%s", &got)
	}
}

func TestAComponentIsDecodedIntoCollectionsOfEitherSortAndMistakesAreReported(t *testing.T) {
	var mistakes []string
	c := rogue(t, 2, client.Handlers{Mistake: func(err error) { mistakes = append(mistakes, err.Error()) }})
	self, bag := c.Self(), c.Self().Component("bag")
	var native struct {
		Items  []struct{ Item int }
		Quests map[string]int
		Pet    *struct{ Item int }
	}
	var ordered struct{ Quests region.Map[string, int64] }
	must(t, errors.Join(bag.Decode(&native), bag.Decode(&ordered)))
	rats, _ := ordered.Quests.Get("rats")
	if got := fmt.Sprint(native.Items, native.Quests, *native.Pet, rats, bag.Len("Items"), self.Text("Name")); got != "[{7} {8} {9}] map[rats:1] {3} 1 3ada" {
		t.Errorf("got %s", got)
	}
	for _, read := range []struct {
		want string
		do   func()
	}{
		{"", func() { self.Component("art").Bytes("Pixels") }},
		{"", func() { self.Component("private").Int("Item") }},
		{"", func() { bag.Int("Secret") }},
		{`Component("bga") of the kind "rogue": no kind has a component of that name; this one has [bag]`, func() { self.Component("bga") }},
		{`Len("Pixels") on the component "bag": it has no field of that name, only [Items Quests Pet]`, func() { bag.Len("Pixels") }},
		{"read that field with Decode", func() { bag.Int("Items") }},
		{"read that with Component", func() { self.Len("bag") }},
		{`there is no field "Cuont"`, func() { must(t, bag.Decode(&struct{ Items []struct{ Cuont int } }{})) }},
		{`there is no field "Itme"`, func() { must(t, bag.Decode(&struct{ Pet *struct{ Itme int } }{})) }},
		{`dropped an input: "too long"`, func() { must(t, c.ReceiveMessage(protocol.RefusedInput(errors.New("too long")))) }},
	} {
		mistakes = nil
		if read.do(); len(mistakes) != min(len(read.want), 1) || !strings.Contains(strings.Join(mistakes, ""), read.want) {
			t.Errorf("got the mistakes %q, want %q", mistakes, read.want)
		}
	}
}

func TestABareInputIsEncodedFromItsValueOrRefusedAtOnce(t *testing.T) {
	c, err := local.NewClient(build(t, func(g *region.Game) {
		region.NewReliableInput[string](g, "say")
		region.NewReliableInput[[]byte](g, "upload")
		region.NewReliableInput[region.Map[string, int8]](g, "vote")
		region.NewInput[[]int64](g, "path")
	}), client.Handlers{})
	must(t, err)
	for _, value := range []any{"hi", new("hi"), struct{ Value string }{"hi"}, map[string]any{"Value": "hi"}} {
		var bare string
		var wrapped struct{ Value string }
		in, err := c.Encode("say", value)
		if must(t, errors.Join(err, in.Decode(&bare), in.Decode(&wrapped))); bare != "hi" || wrapped.Value != "hi" || in.Text("Value") != "hi" {
			t.Errorf("%#v became %q and %q", value, bare, wrapped.Value)
		}
	}
	var votes map[string]int
	in, err := c.Encode("vote", map[string]int{"Value": 1, "b": 2})
	if must(t, errors.Join(err, in.Decode(&votes), c.Send("upload", make([]byte, 65533)))); len(votes) != 2 {
		t.Errorf("the votes became %v", votes)
	}
	for want, err := range map[string]error{
		"not UTF-8":                            c.Send("say", "\xff"),
		"it has 4097 bytes, and the most is 4": c.Send("say", strings.Repeat("a", 4097)),
		"65537 bytes, and the most is 65536":   c.Send("upload", make([]byte, 65534)),
		"121 bytes, and the most is 120":       c.Send("path", make([]int64, 15)),
		"131 bytes, and the most is 120":       c.Send("path", slices.Repeat([]int64{-1 << 63}, 13)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func reliable[T any](g *region.Game) { region.NewReliableInput[T](g, "it") }

func TestAnInputWithCollectionsOutlivesADeployOnlyWithItsMeaning(t *testing.T) {
	type renamed struct{ Coins, Tax int32 }
	for _, c := range []struct {
		old, now func(*region.Game)
		value    any
		want     string
	}{
		{reliable[region.Text], reliable[string], "hi", "hi"},
		{reliable[string], reliable[[]byte], "aGk=", ""},
		{reliable[[]int16], reliable[[]int64], []int{1, 0}, "[1 0]"},
		{reliable[[]purse], reliable[[]renamed], []purse{}, ""},
		{reliable[*purse], reliable[*purse], purse{1, 2}, "map[Gold:1 Tax:2]"},
		{reliable[*int8], reliable[*float32], 1, ""},
		{reliable[region.Map[int8, bool]], reliable[region.Map[int64, bool]], map[int]bool{-1: true}, "map[-1:true]"},
		{reliable[region.Map[int8, bool]], reliable[region.Map[string, bool]], map[int]bool{1: true}, ""},
	} {
		refused := false
		replica, err := local.NewClient(build(t, c.old), client.Handlers{
			Undelivered: func(_ client.Input, why error) { refused = errors.Is(why, client.ErrInputChanged) },
		})
		must(t, err)
		must(t, replica.Send("it", c.value))
		next := build(t, func(g *region.Game) { region.NewReliableInput[purse](g, "first"); c.now(g) })
		must(t, replica.ReceiveMessage(next))
		if got := flushed(t, replica, next); refused != (c.want == "") || !refused && !slices.Equal(got, []string{"it map[Value:" + c.want + "]"}) {
			t.Errorf("%v was sent as %q, want %q", c.value, got, c.want)
		}
	}
}

func TestOnlyTheNewestSnapshotsWaitForAStateMessage(t *testing.T) {
	applied := 0
	c := rogue(t, 0, client.Handlers{Snapshot: func(*client.Replica) { applied++ }})
	for n := range uint16(100) {
		header := protocol.Header{Seq: protocol.FirstSeq + n, Tick: n, HasState: true, State: protocol.FirstSeq}
		must(t, feed(c, packet{data: header.Append(nil)}, packet{data: header.Append(nil)}))
	}
	c.Flush(time.Time{}, func([]byte) { t.Error("a snapshot that waits was acknowledged") }, nil)
	if err := c.ReceiveMessage(protocol.AppendStateHeader(nil, protocol.FirstSeq+1, 0)); err == nil {
		t.Error("a gap in the state messages was accepted")
	}
	if must(t, c.ReceiveMessage(protocol.AppendStateHeader(nil, protocol.FirstSeq, 0))); applied != 32 || uint16(c.Tick()) != 99 {
		t.Errorf("%d were applied, up to tick %d", applied, c.Tick())
	}
}

// damage feeds a session in which one packet has other bytes. Whatever is accepted must be readable.
func damage(t *testing.T, welcome []byte, packets []packet, at int, data []byte) {
	read := func(_ *client.Entity, c client.FieldChange) { c.Old.Any(); c.New.Any() }
	c, err := local.NewClient(welcome, client.Handlers{Field: read, Item: func(*client.Entity, client.ItemChange) {}, Mistake: func(error) {}})
	must(t, err)
	packets = slices.Clone(packets)
	if packets[at%len(packets)].data = data; feed(c, packets...) != nil {
		return
	}
	for e := range c.Others() {
		for name, component := range e.Components() {
			var fields any
			if err := component.Decode(&fields); err != nil || c.Entity(e.ID) != e {
				t.Fatalf("the component %s of %s cannot be read: %v", name, e.ID, err)
			}
		}
	}
}

func FuzzStateMessages(f *testing.F) {
	welcomes, sent := goldenSessions(f)
	for session, packets := range sent {
		for at, p := range packets {
			f.Add(uint8(session), uint8(at), p.data)
		}
	}
	f.Fuzz(func(t *testing.T, session, at uint8, data []byte) {
		damage(t, welcomes[int(session)%len(sent)], sent[int(session)%len(sent)], int(at), data)
	})
}

func TestDamagedStateMessagesAreRefusedOrReadable(t *testing.T) {
	welcomes, sent := goldenSessions(t)
	random := testkit.Rand(t)
	for range 2000 {
		session := random.IntN(len(sent))
		at := random.IntN(len(sent[session]))
		data := slices.Clone(sent[session][at].data)
		for range 1 + random.IntN(3) {
			data[random.IntN(min(len(data), 80))] = byte(random.IntN(1 << (1 + random.IntN(8))))
		}
		damage(t, welcomes[session], sent[session], at, data)
	}
}
