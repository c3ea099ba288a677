// Package launch configures and runs a server, for both "serve" and shard.Run.
package launch

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/hugepage"
	"github.com/worldmesh/worldmesh/internal/tickio"
)

// Start returns a server that is ticking and taking players. ctx only bounds the start. Package
// shard sets it in its init, so that it exports nothing with internal types.
var Start func(ctx context.Context, cfg config.Config, program tickio.Program, log *slog.Logger, extras Extras) (Server, error)

// Run starts a server, and closes it when ctx ends or the server is done. In between it calls ready,
// which must return once its own context has ended.
func Run(ctx context.Context, cfg config.Config, program tickio.Program, log *slog.Logger, extras Extras, ready func(context.Context, Server)) error {
	server, err := Start(ctx, cfg, program, log, extras)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the server was told to stop while it was starting: %w", err)
	} else if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() { <-server.Done(); stop() }()
	if cfg.Server.HugePages {
		go hugepage.Keep(ctx)
	}
	ready(ctx, server)
	<-ctx.Done()
	log.Info("saving the world and stopping")
	return server.Close()
}

// Server is one running process of a world. Any goroutine may use it.
type Server interface {
	Status() adminapi.Status
	// AdminAddr returns the address that the admin API listens on.
	AdminAddr() net.Addr
	// Done is closed once the server has no more part in the world, and must be closed: it has
	// drained, another process has taken the world, or the store has lost writes.
	Done() <-chan struct{}
	// Close sends the players away and stops. In a cluster it drains first. The last process of a
	// world saves it. Call it once.
	Close() error
}

// Extras may all be left out. They are a plain value.
type Extras struct {
	// Page is the game's own web page, for /play/ on the admin address. Its files need no admin token.
	Page fs.FS
	// Record is the new file to record the world in. Game points at the [game] section.
	Record string
	Game   any
	// LogDropped, if not nil, counts the lines of the log that were lost because nobody read them.
	LogDropped func() uint64
	// CreateRecording stands in for the disk, in tests.
	CreateRecording func(path string) (io.WriteCloser, error)
}
