package main

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

const adminToken = "an-admin-token-that-is-long-enough"

func TestPlayerReturnsToARecentPositionAfterAKill(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { walkKillAndReturn(t, newShell(t)) })
	t.Run("redis", func(t *testing.T) { walkKillAndReturn(t, newShell(t, "WORLDMESH_STORE_REDIS="+redistest.Start(t).URL)) })
}

func walkKillAndReturn(t *testing.T, sh *shell) {
	const allowed = 2 * time.Second
	// The workload has no obstacles, so the player gets farther along X with every input.
	args := []string{"--workload", "500"}
	s := sh.serve(args...)
	var start geom.Vec3
	var heading float64
	type waypoint struct {
		at     time.Duration
		walked float64
	}
	var trail []waypoint
	var first client.Tick
	ann, err := s.dial(client.Options{Guest: "ann", Handlers: client.Handlers{Snapshot: func(r *client.Replica) {
		if trail == nil {
			start, first = r.Body().Pos, r.Tick()
			heading = -math.Copysign(1, start.X)
		}
		trail = append(trail, waypoint{time.Duration(r.Tick()-first) * r.Period(), (r.Body().Pos.X - start.X) * heading})
		if err := r.Send("control", game.NewControl(geom.Vec3{X: heading}, 0, false)); err != nil {
			t.Error(err)
		}
	}}})
	must(t, err)
	var least float64
	oldest := func(*client.Replica) bool {
		for _, w := range trail {
			if w.at <= trail[len(trail)-1].at-allowed {
				least = w.walked
			}
		}
		return least > 200
	}
	until(t, ann, "the start is too old to return to", oldest)
	s.kill()
	ann.Close()
	ann.Do(func(r *client.Replica) { oldest(r) })

	ann, err = sh.serve(args...).dial(client.Options{Resume: ann.ResumeToken()})
	must(t, err)
	until(t, ann, "the avatar is back", func(r *client.Replica) bool { return r.Self() != nil })
	ann.Do(func(r *client.Replica) {
		pos := r.Body().Pos
		if walked := (pos.X - start.X) * heading; walked < least || math.Abs(pos.Y-start.Y) > 1 {
			t.Errorf("the player is back at %v, %.0f from the start; %s before the kill that was %.0f", pos, walked, allowed, least)
		}
	})
}

func TestTokenLogsIn(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_LOGIN_GUESTS=never")
	s := sh.serve()
	ann, err := s.dial(client.Options{Token: strings.TrimSpace(sh.succeeds("token", "Ann the Bold"))})
	must(t, err)
	until(t, ann, "the avatar has its name", func(r *client.Replica) bool {
		return r.Self() != nil && r.Self().Text("Name") == "Ann the Bold"
	})

	_, err = s.dial(client.Options{Token: strings.TrimSpace(sh.succeeds("token", "bob", "--data", "elsewhere"))})
	if closed, ok := errors.AsType[*client.CloseError](err); !ok || closed.Code != client.CodeDenied {
		t.Errorf("a token from another data folder gave %v", err)
	}

	s.interrupt()
	until(t, ann, "the connection has ended", func(*client.Replica) bool { return ann.Err() != nil })
	if closed, ok := errors.AsType[*client.CloseError](ann.Err()); !ok || closed.Code != client.CodeShutdown {
		t.Errorf("an interrupt gave the player %v", ann.Err())
	}
}
