package shard_test

import (
	"context"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// realm is the game for logins, game masters and looking into spaces: a second map, and instances.
type realm struct {
	onLogin func(context.Context, region.Applicant) (region.Verdict, error)
	// flat leaves out the other spaces.
	flat bool
}

type delver struct {
	Gold  int32  `mesh:"all,saved"`
	Title string `mesh:"all,saved,max=8"`
	// Logins counts the runs of Join. Fighting is not saved.
	Logins   int32 `mesh:"all,saved"`
	Fighting bool  `mesh:"all"`
}

type deed struct {
	Verb, Key region.Text
	Target    region.ID
}

func (d *realm) define(g *region.Game) error {
	delvers := region.NewKind[delver](g, "delver", region.KindOptions{})
	huts := region.NewKind[struct{}](g, "hut", region.KindOptions{})
	deeds, truces := region.NewReliableInput[deed](g, "deed"), region.NewEvent[struct{}](g, "truce")
	delvers.Avatar(region.AvatarHooks[delver]{
		Join: func(_ *region.Ctx, s *delver, _ region.Login) { s.Logins++ },
		Stay: func(_ *region.Ctx, s *delver, _ time.Duration) bool { return s.Fighting },
	})
	region.OnEvent(delvers, truces, func(_ *region.Ctx, s *delver, _ region.ID, _ struct{}) { s.Fighting = false })
	if d.onLogin != nil {
		g.OnLogin(d.onLogin)
	}
	var crypt, isle *region.Space
	if !d.flat {
		crypt = g.Space("crypt", region.SpaceOptions{Size: 2000, Instanced: true, Linger: time.Hour})
		isle = g.Space("isle", region.SpaceOptions{Size: 6000})
	}
	delvers.Each(g.Phase("deeds"), func(c *region.Ctx, s *delver) {
		for in := range deeds.Received(c) {
			switch in.Verb.String() {
			case "earn":
				s.Gold += 10
			case "build":
				huts.SpawnFor(c, c.ID(), *c.Body, struct{}{})
			case "fight":
				s.Fighting = true
			case "truce":
				truces.Send(c, in.Target, struct{}{})
			case "cheat":
				c.Kick("caught cheating")
			case "crypt":
				c.TeleportTo(crypt.Instance(in.Key.String()), vec{})
			case "isle":
				c.TeleportTo(isle, vec{})
			}
		}
	})
	return nil
}

func (d *realm) start(t *testing.T, cfg config.Config) *server {
	t.Helper()
	s, err := tryStart(t, cfg, d.define)
	must(t, err)
	return s
}

func (p *player) does(verb string) {
	p.t.Helper()
	must(p.t, p.Send("deed", deed{Verb: region.NewText(verb)}))
}

// enters returns once the player sees their avatar in a map, or in the instance with that key.
func (p *player) enters(space, key string) {
	p.t.Helper()
	must(p.t, p.Send("deed", deed{Verb: region.NewText(space), Key: region.NewText(key)}))
	p.until("the player is in "+space, func(r *client.Replica) bool {
		name, instance := r.Space()
		return name == space && instance == key && r.Self() != nil
	})
}

func (p *player) has(field string, want int64) {
	p.t.Helper()
	p.until("the avatar has the right "+field, func(r *client.Replica) bool { return r.Self() != nil && r.Self().Int(field) == want })
}

func (p *player) fights() {
	p.t.Helper()
	p.does("fight")
	p.until("the fight has begun", func(r *client.Replica) bool { return r.Self() != nil && r.Self().Bool("Fighting") })
}
