package shard_test

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

type vec = geom.Vec3

type hero struct {
	// Count is the last number of an unbroken run of "count" inputs, and Strays how many broke it.
	Count   int32 `mesh:"all,saved"`
	Strays  int32 `mesh:"all"`
	Goal    vec
	Walking bool
	// Pacing mirrors the hero in the Y axis on every tick.
	Pacing bool
}

// number is padded, so that a few hundred overflow a stream's window.
type number struct {
	N       int32
	Padding region.Text
}

// order makes a hero do one of the things in obey.
type order struct {
	Verb region.Text
	At   vec
	N    int32
}

type word struct {
	N    int64
	Text region.Text
}

// home is where new characters start: west of the border between regions at X = 0.
var home = vec{X: -500, Y: 500}

const stride = 50

// yard is a game whose players do as they are told.
type yard struct {
	// atlas is shared at login.
	atlas string

	shout, decree, greeting, answer *region.Notice[word]
	halve                           *region.Service[word, word]
}

func (y *yard) define(g *region.Game) error {
	heroes := region.NewKind[hero](g, "hero", region.KindOptions{})
	y.shout, y.decree = region.NewNotice[word](g, "shout"), region.NewReliableNotice[word](g, "decree")
	y.greeting, y.answer = region.NewReliableNotice[word](g, "greeting"), region.NewReliableNotice[word](g, "answer")
	y.halve = region.NewService(g, "halve", func(_ context.Context, w word) (word, error) {
		if w.N%2 != 0 {
			return w, errors.New("it is odd")
		}
		return word{N: w.N / 2}, nil
	})
	region.OnReply(heroes, y.halve, func(c *region.Ctx, _ *hero, half word, err error) {
		if err != nil {
			half.Text = region.NewText(err.Error())
		}
		y.answer.Tell(c, c.ID(), half)
	})
	g.Share("atlas", y.atlas)
	heroes.Avatar(region.AvatarHooks[hero]{
		Start: func(string, *rand.Rand) vec { return home },
		Join: func(c *region.Ctx, _ *hero, login region.Login) {
			y.greeting.Tell(c, c.ID(), word{Text: region.NewText(login.Name)})
		},
	})
	counts, orders := region.NewReliableInput[number](g, "count"), region.NewReliableInput[order](g, "order")
	heroes.Each(g.Phase("act"), func(c *region.Ctx, h *hero) {
		for in := range counts.Received(c) {
			if in.N == h.Count+1 {
				h.Count++
			} else {
				h.Strays++
			}
		}
		for in := range orders.Received(c) {
			y.obey(c, h, in)
		}
		switch left := h.Goal.Sub(c.Pos); {
		case h.Walking && left.Len() > stride:
			c.Pos = c.Pos.Add(left.Limit(stride))
		case h.Walking:
			c.Pos, h.Walking = h.Goal, false
		case h.Pacing:
			c.Pos.X = -c.Pos.X
		}
	})
	return nil
}

func (y *yard) obey(c *region.Ctx, h *hero, in order) {
	switch verb := in.Verb.String(); verb {
	case "walk", "pace":
		h.Goal, h.Walking, h.Pacing = in.At, true, verb == "pace"
	case "shout":
		y.shout.Multicast(c, word{N: int64(in.N)})
	case "decree":
		y.decree.Multicast(c, word{N: int64(in.N)})
	case "halve":
		y.halve.Call(c, word{N: int64(in.N)})
	default:
		panic("nobody can " + verb)
	}
}
