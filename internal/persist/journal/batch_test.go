package journal

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const firstTick = 1000

// play returns a stream of batches of one to three ticks, and the inputs of each tick by avatar.
func play(ticks, avatars int, inputs func(tick world.Tick, avatar world.ID) []Input) (batches [][]byte, want []map[world.ID][]Input) {
	var e Encoder
	for i := range ticks {
		tick, byAvatar := firstTick+world.Tick(i), map[world.ID][]Input{}
		regions := []*Share{{Tick: tick, Nodes: []grid.NodeID{7}, Hash: 1}, {Tick: tick, Nodes: []grid.NodeID{7}, Hash: uint64(tick)}}
		for avatar := range world.ID(avatars) {
			if taken := inputs(tick, avatar+1); len(taken) > 0 {
				s := regions[(int(avatar)+i/5)%2] // so that avatars change regions
				s.Inputs, byAvatar[avatar+1] = append(s.Inputs, taken...), taken
			}
		}
		if i%4 == 0 || i%4 == 1 {
			batches = append(batches, e.Begin(nil, tick, i%128 == 0))
		}
		batches[len(batches)-1], want = e.Add(batches[len(batches)-1], regions), append(want, byAvatar)
	}
	return batches, want
}

func erratic() func(world.Tick, world.ID) []Input {
	random := rand.New(rand.NewPCG(1, 2))
	return func(_ world.Tick, avatar world.ID) (inputs []Input) {
		for range []int{0, 1, 1, 1, 1, 2, 3, 7}[random.IntN(8)] {
			payload := make([]byte, []int{0, 4, 4, 4, 4, 61, 62, 300}[random.IntN(8)])
			if len(payload) > 0 && random.IntN(2) == 0 {
				payload[len(payload)-1-random.IntN(2)] = byte(random.IntN(2))
			}
			inputs = append(inputs, Input{avatar, uint8(random.IntN(8) / 7), uint8(random.IntN(4) / 3), payload})
		}
		return inputs
	}
}

func TestEveryInputComesBackFromAnyTickOn(t *testing.T) {
	batches, want := play(300, 20, erratic())
	// The second begins with batches whose keyframe has been trimmed.
	for trimmed, after := range map[int]int{0: 0, 3: 128, 64: 200} {
		shares, err := After(batches[trimmed:], firstTick+world.Tick(after)-1)
		if err != nil || len(shares) != len(want)-after {
			t.Fatalf("after %d ticks: %d shares, %v", after, len(shares), err)
		}
		for i, s := range shares {
			got := map[world.ID][]Input{}
			for _, input := range s.Inputs {
				got[input.Avatar] = append(got[input.Avatar], input)
			}
			if s.Tick != firstTick+world.Tick(after+i) || s.Hash != uint64(s.Tick)+1 || !Whole([]*Share{s}) || !reflect.DeepEqual(got, want[after+i]) {
				t.Fatalf("tick %d has %+v, want the inputs %+v", after+i, s, want[after+i])
			}
		}
	}
}

func TestAMissingBatchIsNotReadPast(t *testing.T) {
	batches, _ := play(40, 3, erratic())
	if shares, err := After(slices.Delete(batches, 2, 3), 0); err == nil || len(shares) != 4 {
		t.Errorf("got %d shares and %v", len(shares), err)
	}
}

func TestOnlyWhatChangesTakesRoom(t *testing.T) {
	const ticks, avatars = 256, 1000
	for changeEvery, most := range map[world.Tick]float64{ticks: 0.3, 1: 4.3} {
		batches, _ := play(ticks, avatars, func(tick world.Tick, avatar world.ID) []Input {
			turn := byte((tick - firstTick) / changeEvery)
			return []Input{{avatar, 0, 2, []byte{turn, 1, turn, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13}}}
		})
		if each := float64(len(bytes.Join(batches, nil))) / ticks / avatars; each > most {
			t.Errorf("an input that changes every %d ticks takes %.2f bytes a tick", changeEvery, each)
		}
	}
}

func FuzzBatch(f *testing.F) {
	batches, _ := play(1, 5, erratic())
	f.Add(batches[0])
	f.Fuzz(func(t *testing.T, batch []byte) {
		shares, err := new(Decoder).Decode(batch)
		for i := 1; err == nil && i < len(shares); i++ {
			if shares[i].Tick != shares[i-1].Tick+1 {
				t.Errorf("tick %d follows tick %d", shares[i].Tick, shares[i-1].Tick)
			}
		}
	})
}
