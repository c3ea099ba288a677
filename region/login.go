package region

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Applicant is someone who asks to log in. It belongs to the hook that gets it.
type Applicant struct {
	Name string
	// Guest is set if they have no token, and Bot if theirs was made for a bot.
	Guest, Bot bool
	// Claims are all those of the token, whose signature, audience and expiry have been checked.
	// They are as encoding/json decodes them, but with numbers as json.Number. A guest has none.
	Claims map[string]any
}

// Verdict is the answer to an [Applicant]. The zero value admits them. It is a plain value.
type Verdict struct {
	// Refuse, unless it is empty, turns the player away, and is what they are told.
	Refuse string
	// SkipQueue lets the player in at once, even if the server is full.
	SkipQueue bool
}

// OnLogin sets the hook that admits or refuses each login with a token or as a guest. A client that
// resumes its session is not asked again.
//
// Unlike other game code, it runs outside the world, for many players at once: it may read a clock or
// ask a database, until ctx ends. If it fails, panics or is late, the player is told to try again, and the
// cause goes only to the log.
func (g *Game) OnLogin(hook func(ctx context.Context, who Applicant) (Verdict, error)) {
	rules := &g.program.rules
	if rules.OnLogin != nil {
		g.failf("OnLogin is called twice: merge the two functions")
	}
	rules.OnLogin = func(ctx context.Context, who world.Applicant) (world.Verdict, error) {
		verdict, err := hook(ctx, Applicant(who))
		return world.Verdict(verdict), err
	}
}
