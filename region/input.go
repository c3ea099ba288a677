package region

import (
	"iter"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Input is a message of type T from a player to their avatar. The server has checked that every
// float in it is a number within ±1e12, every string UTF-8 and every length within its ceiling; whether
// it makes sense is for the game to check. Declare it in the define function. From then on all regions share it.
type Input[T any] struct {
	index  uint8
	schema *schema.Type
}

// NewInput declares an input that a client sends on every tick, such as the state of its
// controls. It travels in datagrams, each of which repeats the last few, so it may take 120 bytes.
//
// An avatar gets one such input a tick, none if the next is late, and a few when late ones catch up,
// but never more in all than ticks have passed. So move the avatar by one tick's distance for each
// input: then a client can predict exactly, and gains nothing by sending more.
func NewInput[T any](g *Game, name string) *Input[T] {
	t, index := declare[T](g, &g.program.rules.Inputs, "input", name, false, world.MaxInputBytes)
	return &Input[T]{uint8(index), t}
}

// NewReliableInput declares an input that must arrive, such as an order. It travels on a stream,
// and arrives once and in order. It may take 64 KiB.
func NewReliableInput[T any](g *Game, name string) *Input[T] {
	t, index := declare[T](g, &g.program.rules.Inputs, "input", name, true, world.MaxRequestBytes)
	return &Input[T]{uint8(index), t}
}

// Received yields what the avatar's player sent for this tick, in order. Any phase may read it.
func (in *Input[T]) Received(c *Ctx) iter.Seq[T] {
	return func(yield func(T) bool) {
		scratch := c.draft.Scratch()
		for i := scratch.FirstInput; i < scratch.EndInput; i++ {
			if input := &c.region.inputs[i]; input.Type == in.index {
				c.lag = int(input.Lag)
				if !yield(schema.Unpack[T](in.schema, input.Payload)) {
					return
				}
			}
		}
	}
}

// Lag returns how many ticks the player's screen was behind when they made the input that
// Input.Received yielded last, up to 400 ms. Keep it for the Capsule.Rewind of their attack.
func (c *Ctx) Lag() int { return c.lag }
