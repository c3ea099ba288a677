package game

import (
	"errors"

	"github.com/worldmesh/worldmesh/region"
)

// Refusal is the notice that tells a player why an input had no effect.
type Refusal struct {
	// Input is the name of the input, and Reason the text of one of the errors below.
	Input, Reason string
	// Unit is set if one unit refused its part of an order. The others carry theirs out.
	Unit region.ID
}

// The reasons for a refusal.
var (
	ErrDead         = errors.New("you are dead")
	ErrCooldown     = errors.New("the cooldown has not ended")
	ErrOutOfRange   = errors.New("that is out of range")
	ErrOutsideWorld = errors.New("that is outside the world")
	ErrBlocked      = errors.New("an obstacle is there")
	ErrNoTeleports  = errors.New("this world allows no teleports")
	ErrNoTarget     = errors.New("there is no such target nearby")

	ErrItemGone   = errors.New("the item is not there")
	ErrNotCarried = errors.New("you do not carry that item")
	ErrBagFull    = errors.New("the bag is full")

	ErrUnknownOrder = errors.New("there is no such type of order")
	ErrNoUnits      = errors.New("no unit is selected that could do that")
	ErrNotYourUnit  = errors.New("a selected unit is not yours")
	ErrNoAbility    = errors.New("the active kind has no such ability")
	ErrOwnSide      = errors.New("the target is on your side")
	ErrQueueFull    = errors.New("the unit's queue is full")
	ErrUnitDead     = errors.New("the unit is dead")
)

// answer tells the player of an avatar or unit if their input has failed.
func (g *game) answer(c *region.Ctx, input string, err error) {
	if err == nil {
		return
	}
	refusal := Refusal{Input: input, Reason: err.Error()}
	if c.ID() != c.Owner() {
		refusal.Unit = c.ID()
	}
	g.notices.refused.Tell(c, c.Owner(), refusal)
}
