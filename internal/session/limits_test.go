package session_test

import (
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// The inputs of postOffice, by their index.
const sayInput, uploadInput, grantInput, mailInput, emoteInput = 0, 1, 2, 3, 4

func postOffice(t testing.TB) *world.Rules {
	type mail struct {
		To    []string
		Gifts region.Map[int16, *order]
	}
	program, err := tickio.Compile("post", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[count](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[count]{})
		region.NewReliableInput[string](g, "say")
		region.NewReliableInput[[]byte](g, "upload")
		region.NewReliableInput[[][1 << 12]int64](g, "grant")
		region.NewReliableInput[mail](g, "mail")
		region.NewInput[string](g, "emote")
		return nil
	})
	testkit.Must(t, err)
	return program.Rules()
}

func upload(size int) []byte { return codec.AppendBytes([]byte{uploadInput}, make([]byte, size)) }

func TestAnInputOverALimitIsRefusedByItsCauseBeforeItIsMade(t *testing.T) {
	d := newEndpoint(postOffice(t))
	for cause, item := range map[string][]byte{
		"say: field Value: the string is not UTF-8":                  codec.AppendBytes([]byte{sayInput}, "a\xff"),
		"say: field Value: it has 4097 bytes, and the most is 4096":  codec.AppendBytes([]byte{sayInput}, strings.Repeat("a", 4097)),
		"upload: it has 65537 bytes, and the most is 65536":          upload(65534),
		"mail: field To: it has 1000000 items, and the most is 6553": binary.AppendUvarint([]byte{mailInput}, 1e6),
		// Each of its bytes stands for 32 KiB of zeros.
		"grant: field Value: the value is larger": codec.AppendBytes([]byte{grantInput}, make([]byte, 60_000)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := d.ReceiveRequest(0, item)
		runtime.ReadMemStats(&after)
		if made := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), cause) || made > 1<<20 {
			t.Errorf("got %v after allocating %d bytes, want %q", err, made, cause)
		}
	}
	emote := protocol.Inputs{Count: 1, Items: [protocol.MaxRepeats][]byte{codec.AppendBytes([]byte{emoteInput}, strings.Repeat("a", 120))}}
	if err := d.ReceiveInputs(&emote); err == nil || !strings.Contains(err.Error(), "121 bytes, and the most is 120") {
		t.Errorf("a long per-tick input gave %v", err)
	}
	if got := d.collect().Inputs; len(got) > 0 {
		t.Errorf("the game was given %d of them", len(got))
	}
}

func TestAFloodOfLargeInputsWaitsInLittleMemoryAndIsTakenOneATick(t *testing.T) {
	d, largest := newEndpoint(postOffice(t)), upload(world.MaxRequestBytes-3)
	var queued, taken []int
	for range 3 {
		n := 0
		for ; d.ReceiveRequest(0, largest) == nil; n++ {
			continue
		}
		queued, taken = append(queued, n), append(taken, len(d.collect().Inputs))
	}
	if !slices.Equal(queued, []int{2, 1, 1}) || !slices.Equal(taken, []int{1, 1, 1}) {
		t.Errorf("on each tick %v were queued and %v taken", queued, taken)
	}
}

func FuzzVariableInputs(f *testing.F) {
	rules := postOffice(f)
	f.Add([]byte("\x00\x02hi"))
	f.Add([]byte("\x02\x01\x01\x05"))
	f.Add([]byte("\x03\x01\x03bob\x02\x01\x00\x04\x01\x00\x00\x80\x3f\x02go\x01\x06\x01"))
	f.Fuzz(func(t *testing.T, item []byte) {
		d := newEndpoint(rules)
		if len(item) == 0 || d.ReceiveRequest(0, item) != nil {
			return
		}
		in := d.collect().Inputs[0]
		if err := rules.Inputs[in.Type].Type.Check(in.Payload); err != nil || len(in.Payload) > world.MaxRequestBytes {
			t.Fatalf("the game was given %d bytes: %v", len(in.Payload), err)
		}
	})
}
