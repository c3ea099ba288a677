package region

import (
	"cmp"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// Kick logs an avatar's player out, and tells them the reason. AvatarHooks.Leave runs as soon as the calling
// function has returned, and is the avatar's last code. The client does not reconnect by itself, but the player
// may log in again. To kick another player, send their avatar an event whose handler calls this.
func (c *Ctx) Kick(reason string) {
	if c.handle == 0 || !c.draft.Head().IsAvatar() {
		panic("only an avatar can be kicked: send it an event, and call Kick in its handler")
	}
	r := c.region
	reason = cmp.Or(reason, "the game has removed you")
	if m, is := r.moving[c.handle]; is { // it leaves with the move, and goes no further
		m.order.Kick = reason
		r.moving[c.handle] = m
		return
	}
	c.logOut(reason)
}

// logOut has enter finish the avatar's tick with its Leave hook. kick is empty if the player has asked to go.
func (c *Ctx) logOut(kick string) {
	if r := c.region; r.phase != tickio.LeaveHook && !r.loggingOut {
		r.noteDismissal(c.ID(), kick)
		r.loggingOut = true
	}
}

func (r *region) noteDismissal(avatar ID, kick string) {
	if r.output.Dismissals == nil {
		r.output.Dismissals = map[ID]string{}
	}
	r.output.Dismissals[avatar] = kick
}

// finishLogout is a part of the code that called logOut, so a fault undoes both. The retry then goes without the hook.
func (r *region) finishLogout(c *Ctx) {
	if r.leave != nil && !r.failedToLeave[c.ID()] {
		if r.failedToLeave == nil {
			r.failedToLeave = map[ID]bool{}
		}
		r.failedToLeave[c.ID()] = true
		caller := r.phase
		r.announce(tickio.LeaveHook, r.rules.Avatar)
		defer r.announce(caller, r.rules.Avatar)
		r.activity.Step(c.ID())
		r.leave(c)
		delete(r.failedToLeave, c.ID())
	}
	r.loggingOut, c.draft.Scratch().Fate = false, world.LoggedOut
}

// askToStay lets go of the avatars whose players have logged out, unless the game keeps them.
func (r *region) askToStay(logouts []tickio.Logout) {
	for i := range logouts {
		if h := r.frame.Lookup(logouts[i].Avatar); r.frame.Owns(h) && !r.isMoving(h) {
			r.runStay(h, &logouts[i])
		}
	}
}

func (r *region) runStay(h frame.Handle, logout *tickio.Logout) {
	r.announce(tickio.StayHook, r.rules.Avatar)
	r.run(h, func(c *Ctx) {
		if r.stay == nil || !r.stay(c, time.Duration(logout.Waited)*r.rules.Period) {
			c.logOut("")
		}
	})
}

// logoutOf returns the one that an avatar is asked about on this tick, or nil.
func (r *region) logoutOf(h frame.Handle, in *tickio.Input) *tickio.Logout {
	id := r.frame.Row(h).Head().ID
	if i := slices.IndexFunc(in.Logouts, func(l tickio.Logout) bool { return l.Avatar == id }); i >= 0 && !r.isMoving(h) {
		return &in.Logouts[i]
	}
	return nil
}
