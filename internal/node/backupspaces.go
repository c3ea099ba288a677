package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/world"
)

// While no character or mail is written, nothing passes between spaces. So any checkpoint that a space begins
// meanwhile fits those of the others, and an instance that is made meanwhile can be left out.

// spacesPatience is how long a backup waits for the checkpoint of one space, and for one that is starting or recovering.
const spacesPatience = 10 * time.Second

// checkpointSpaces takes one of each of those that this node leads, and replies with those that have it.
func (n *Node) checkpointSpaces(wanted []world.SpaceID, reply func([]world.SpaceID, error)) {
	var taken []world.SpaceID
	open, deadline := 0, n.loop.Now().Add(spacesPatience)
	for _, id := range wanted {
		if w := n.WorldOf(id); w != nil && w.leads() {
			open++
			w.checkpoints.take(func(err error) {
				if open--; err == nil {
					taken = append(taken, id)
				}
			})
		}
	}
	// A world that ends does not answer.
	n.loop.When(n.rules.Period, func() bool { return open == 0 || n.loop.Now().After(deadline) }, func() { reply(slices.Clone(taken), nil) })
}

// exportSpaces returns all but the main one. It blocks.
func (b *backups) exportSpaces(ctx context.Context) (exported []spacestore.Exported, err error) {
	n := b.world.space.node
	all, err := n.ListSpaces(ctx)
	if err == nil {
		err = b.checkpointAll(ctx, all)
	}
	for i := 0; err == nil && i < len(all); i++ {
		var e spacestore.Exported
		if e, err = spacestore.Of(n.options.Store, all[i].ID, n.peers).Export(ctx); len(e.Rows) > 0 {
			exported = append(exported, e)
		}
	}
	return exported, err
}

func (b *backups) checkpointAll(ctx context.Context, all []spacestore.Stored) error {
	n, pending := b.world.space.node, slices.Clone(all)
	for deadline := time.Now().Add(spacesPatience); ; {
		var wanted []world.SpaceID
		for _, s := range pending {
			// One that the build lacks, or that was saved for another node, is not being played.
			if declared := n.rules.SpaceNamed(s.ID.Name); declared != nil && (!declared.Instanced || s.Holder != 0) {
				wanted = append(wanted, s.ID)
			}
		}
		if len(wanted) == 0 {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the space %q takes no checkpoint: see the log of its node", wanted[0])
		}
		answers, err := b.spaces.All(ctx, wanted)
		if err != nil {
			return err
		}
		taken := map[world.SpaceID]bool{}
		for _, a := range answers {
			for _, id := range a.Value {
				taken[id] = true
			}
		}
		if wanted = slices.DeleteFunc(wanted, func(id world.SpaceID) bool { return taken[id] }); len(wanted) == 0 {
			return nil
		}
		wait.Sleep(ctx, spacesPatience/100)
		if pending, err = n.ListSpaces(ctx); err != nil { // those that are missing may have been removed
			return err
		}
		pending = slices.DeleteFunc(pending, func(s spacestore.Stored) bool { return !slices.Contains(wanted, s.ID) })
	}
}

func (b *backups) defineSpaces(w *World) {
	b.spaces = rpc.Handle(w.RPC(), "backup.spaces", func(wanted []world.SpaceID, reply func([]world.SpaceID, error)) {
		w.loop.Post(func() { w.space.node.checkpointSpaces(wanted, reply) })
	})
}
