package regiontest

import (
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// Login asks the game's OnLogin hook, and joins the player unless that refuses. A hook that fails ends the test.
func (w *World) Login(who region.Applicant) (p *Player, verdict region.Verdict) {
	w.t.Helper()
	if hook := w.engine.Rules().OnLogin; hook != nil {
		answer, err := hook(w.t.Context(), world.Applicant(who))
		w.must(err)
		if verdict = region.Verdict(answer); verdict.Refuse != "" {
			return nil, verdict
		}
	}
	return w.Join(who.Name), verdict
}

// Kick is a game master's: the avatar leaves on the next tick, and the game's Stay hook is not asked.
func (p *Player) Kick() {
	p.leaving = true
	p.local.Session.Leave()
}

// Kicked returns the reason for which the game has kicked the player, or nothing.
func (p *Player) Kicked() string { return p.local.Kick }

// comeBack gives a new connection to a player whose avatar is still in the world.
func (p *Player) comeBack() *Player {
	p.world.t.Helper()
	p.world.must(p.local.Connect(p.name, p.handlers(p.world)))
	p.View, p.leaving = p.local.Replica, false
	p.Release()
	return p
}
