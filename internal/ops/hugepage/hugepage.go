// Package hugepage asks Linux to put the busy parts of the heap on huge pages.
//
// Each tick touches a little of every player's memory, on far more small pages than the processor
// can remember the addresses of. Most systems give huge pages only on request, and Go makes none.
package hugepage

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
)

// gatherEvery is how often Keep looks at what the heap has grown by.
const gatherEvery = 2 * time.Second

// Keep gathers the heap's pages now and then, until ctx ends.
func Keep(ctx context.Context) {
	for wait.Sleep(ctx, gatherEvery) {
		Gather()
	}
}
