package game_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
)

func TestASleepingMonsterNoticesAUnitFarFromItsPlayer(t *testing.T) {
	w := newWorld(t, withUnits())
	id, a := w.addMonster(wolf, at(300, 600)), w.army("ann", at(-5000, 0))
	want(t, "asleep", w.monster(id).Asleep, true)
	a.order(game.Order{Type: game.Move, Point: at(2000, 0)})
	w.untilState(id, game.Chasing)
	want(t, "asleep", w.monster(id).Asleep, false)
	want(t, "the owner of its target", w.unit(w.monster(id).State.Fight.Target).Owner, a.ID)
}
