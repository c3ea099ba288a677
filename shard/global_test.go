package shard_test

import (
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

type visitor struct {
	Now      int64         `mesh:"owner"`
	Age      time.Duration `mesh:"owner"`
	NewWorld bool          `mesh:"owner"`
}

type guestBook struct {
	Visits int32 `mesh:"all"`
}

func defineMuseum(g *region.Game) error {
	book, visit := region.NewGlobal[guestBook](g, "book"), region.NewEvent[bool](g, "visit")
	region.OnGlobalEvent(book, visit, func(_ *region.Ctx, b *guestBook, _ region.ID, _ bool) { b.Visits++ })
	region.NewKind[visitor](g, "visitor", region.KindOptions{}).Avatar(region.AvatarHooks[visitor]{
		Join: func(c *region.Ctx, v *visitor, login region.Login) {
			*v = visitor{c.Now().UnixNano(), c.WorldAge(), login.NewWorld}
			visit.SendToGlobal(c, book, true)
		},
	})
	return nil
}

// visitMuseum starts a server, and stops it once a visit is in the book as the nth.
func visitMuseum(t *testing.T, cfg config.Config, nth int64) (v visitor) {
	t.Helper()
	before := time.Now()
	s, err := tryStart(t, cfg, defineMuseum)
	must(t, err)
	p := s.guest("ann")
	p.until("the visit is in the book", func(r *client.Replica) bool {
		return r.Global("book").Int("Visits") == nth && r.Self().Decode(&v) == nil
	})
	p.logout()
	must(t, s.Close())
	if v.Now < before.UnixNano() {
		t.Errorf("game code read %v on a server that started at %v", time.Unix(0, v.Now), before)
	}
	return v
}

func TestGlobalsAndTheAgeOutlastARestartButNotAFreshStart(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	first, second := visitMuseum(t, cfg, 1), visitMuseum(t, cfg, 2)
	if first.NewWorld || second.NewWorld || second.Age-first.Age < time.Duration(second.Now-first.Now) {
		t.Errorf("before a restart %+v, and after it %+v", first, second)
	}
	cfg.Store.Fresh = true
	if third := visitMuseum(t, cfg, 1); !third.NewWorld || third.Now-int64(third.Age) < second.Now-int64(time.Second) {
		t.Errorf("after %+v, a new world gives %+v", second, third)
	}
}
