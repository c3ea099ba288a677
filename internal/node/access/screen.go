package access

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// maxHooks bounds the goroutines that a hook which never returns can pile up.
const maxHooks = 4096

var errUnchecked = protocol.Refuse(protocol.CodeUnavailable, "the login could not be checked: try again shortly")

// screen reads a request's credential and asks the game. It calls passed, or else finishes the request.
func (g *Gate) screen(r *request, hello protocol.Hello, passed func()) {
	var credential login.Credential
	var verdict world.Verdict
	work := func(ctx context.Context) (err error) {
		var claims map[string]any
		if credential, claims, err = g.readCredential(ctx, hello); err != nil || g.Hook == nil || credential.Presented != "" {
			return err
		}
		verdict, err = g.askGame(ctx, world.Applicant{
			Name: account.Normal(credential.Name), Guest: credential.Proof == account.Guest, Bot: credential.Proof == account.Bot, Claims: claims,
		})
		return err
	}
	screened := false
	done := func(err error) {
		switch screened = true; {
		case !g.pending(r):
		case err != nil:
			g.finish(r, err)
		case verdict.Refuse != "":
			g.finish(r, &protocol.Refusal{Code: protocol.CodeDenied, Reason: verdict.Refuse})
		default:
			r.credential, r.skips = credential, verdict.SkipQueue
			passed()
		}
	}
	if hello.Resume != "" || g.Hook == nil && g.Tokens.Keys == nil { // nothing can block
		done(work(context.Background()))
		return
	}
	// The rest of the login needs the other half.
	limit := r.timeout / 2
	g.Loop.Do(limit, work, done)
	g.Loop.After(limit+limit/4, func() {
		if !screened && g.pending(r) {
			g.finish(r, g.hookFailed(fmt.Errorf("it has not returned within %s: it must do so when its context ends", limit)))
		}
	})
}

func (g *Gate) readCredential(ctx context.Context, hello protocol.Hello) (c login.Credential, claims map[string]any, err error) {
	switch {
	case hello.Resume != "":
		c.Name, c.Presented, err = token.ParseResume(hello.Resume)
	case hello.Token != "":
		var proven token.Login
		proven, err = g.Tokens.Verify(ctx, hello.Token)
		if c.Name, c.Proof, claims = proven.Name, account.Token, proven.Claims; proven.Bot {
			c.Proof = account.Bot
		}
	case hello.Guest == "":
		err = errors.New("the hello has no token, resume token or guest name")
	case !g.Guests:
		err = errors.New("this server admits no guests: log in with a token")
	default:
		c.Name, c.Proof, err = hello.Guest, account.Guest, token.CheckName(hello.Guest)
	}
	if errors.Is(err, token.ErrNoKeys) {
		err = protocol.Refuse(protocol.CodeUnavailable, "%v", err)
	} else if err != nil {
		err = protocol.Refuse(protocol.CodeDenied, "%v", err)
	}
	return c, claims, err
}

// askGame never admits anyone on a failure, and never shows its cause to the player.
func (g *Gate) askGame(ctx context.Context, who world.Applicant) (verdict world.Verdict, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v\n%s", cause, debug.Stack())
		}
		if g.hooks.Add(-1); err != nil {
			err = g.hookFailed(err)
		}
	}()
	if g.hooks.Add(1) > maxHooks {
		return verdict, fmt.Errorf("%d calls of it have not returned", maxHooks)
	}
	return g.Hook(ctx, who)
}

func (g *Gate) hookFailed(cause error) error {
	g.complain.Do(func() {
		g.Log.Error("the game's OnLogin hook has failed, so the player is told to try again; this is logged once a minute", "error", cause)
	})
	return errUnchecked
}
