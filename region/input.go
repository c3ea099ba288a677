package region

import (
	"iter"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Input is a message of type T from a player to their avatar. The server has checked that every
// float in it is a number within ±1e12; whether it makes sense is for the game to check. Declare it
// in the define function. From then on all regions share it.
type Input[T any] struct{ index uint8 }

// NewInput declares an input that a client sends on every tick, such as the state of its
// controls. It travels in datagrams, each of which repeats the last few.
//
// An avatar gets one such input a tick, none if the next is late, and a few when late ones catch up,
// but never more in all than ticks have passed. So move the avatar by one tick's distance for each
// input: then a client can predict exactly, and gains nothing by sending more.
func NewInput[T any](g *Game, name string) *Input[T] {
	_, index := declare[T](g, &g.program.rules.Inputs, "input", name, false, world.MaxInputBytes)
	return &Input[T]{uint8(index)}
}

// NewReliableInput declares an input that must arrive, such as an order. It travels on a stream,
// and arrives once and in order.
func NewReliableInput[T any](g *Game, name string) *Input[T] {
	_, index := declare[T](g, &g.program.rules.Inputs, "input", name, true, world.MaxMessageBytes)
	return &Input[T]{uint8(index)}
}

// Received yields what the avatar's player sent for this tick, in order. Any phase may read it.
func (in *Input[T]) Received(c *Ctx) iter.Seq[T] {
	return func(yield func(T) bool) {
		scratch := c.draft.Scratch()
		for i := scratch.FirstInput; i < scratch.EndInput; i++ {
			if input := &c.region.inputs[i]; input.Type == in.index {
				c.lag = int(input.Lag)
				if !yield(world.Load[T](input.Payload)) {
					return
				}
			}
		}
	}
}

// Lag returns how many ticks the player's screen was behind when they made the input that
// Input.Received yielded last, up to 400 ms. Keep it for the Capsule.Rewind of their attack.
func (c *Ctx) Lag() int { return c.lag }
