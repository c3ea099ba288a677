package game

import (
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Predict makes a client walk its avatar ahead of the server, by the server's own rule.
func Predict(view *client.Replica) error {
	var walker Walker
	if err := view.Shared(SharedWalker, &walker); err != nil {
		return err
	}
	view.Predict(func(body region.Body, in client.Input) region.Body {
		if self := view.Self(); self != nil && Stance(self.Int("Stance")) == Dead {
			return body
		}
		return walker.Step(body, Control{X: float32(in.Float("X")), Y: float32(in.Float("Y")), Yaw: float32(in.Float("Yaw"))})
	})
	return nil
}
