package shard

import (
	"context"
	"errors"

	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
)

func (s *server) adminSpaces() *admin.Spaces {
	return admin.NewSpaces(admin.SpacesOptions{
		Rules: s.rules, Peers: s.node.Peers(), Running: s.runningSpaces, Generation: s.adminGeneration,
		Stored: s.storedSpaces, Locate: s.locate,
	})
}

func runtimeOf(w *node.World) (r *worldRuntime) {
	if w != nil {
		r, _ = w.Runtime.(*worldRuntime)
	}
	return r
}

func (s *server) runningSpaces() (running []admin.Running) {
	for _, w := range s.node.Worlds() {
		running = append(running, admin.Running{Engine: w.Engine(), Monitor: runtimeOf(w).monitor})
	}
	return running
}

func (s *server) adminGeneration(id world.SpaceID) *admin.Generation {
	switch r := runtimeOf(s.node.WorldOf(id)); {
	case r == nil:
		return nil
	case r.isMap():
		return r.admin
	default:
		return s.adminHandler(r)
	}
}

func (s *server) storedSpaces(ctx context.Context) (ids []world.SpaceID, err error) {
	stored, err := s.node.ListSpaces(ctx)
	for _, space := range stored {
		if s.rules.CheckSpace(space.ID) == nil {
			ids = append(ids, space.ID)
		}
	}
	return ids, err
}

func (s *server) locate(ctx context.Context, id world.SpaceID) (grid.NodeID, error) {
	found := make(chan grid.NodeID, 1)
	err := await(ctx, func(done func(error)) {
		s.loop.Post(func() {
			s.node.Locate(id, false, func(at node.Location, err error) { found <- at.Node; done(err) })
		})
	})
	if errors.Is(err, node.ErrNoSpace) {
		return 0, admin.ErrNoInstance
	} else if err != nil {
		return 0, err
	}
	return <-found, nil
}
