package shard

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/world"
)

// abandonedCode is the game code that the process no longer waits for, and that has not ended. Each call may
// be using a core, and keeps its world's memory. Any goroutine may use it.
type abandonedCode struct {
	mu    sync.Mutex
	items []abandonedItem
}

type abandonedItem struct {
	// login is the avatar of a login's call, or zero for the calls of a world.
	login world.ID
	calls func() int
	ended <-chan struct{}
}

func (a *abandonedCode) add(item abandonedItem) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.items = append(a.items, item)
}

func (a *abandonedCode) running() []abandonedItem {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.items = slices.DeleteFunc(a.items, func(item abandonedItem) bool {
		select {
		case <-item.ended:
			return true
		default:
			return false
		}
	})
	return slices.Clone(a.items)
}

func (a *abandonedCode) count() (calls int) {
	for _, item := range a.running() {
		calls += item.calls()
	}
	return calls
}

func (a *abandonedCode) hasLogin(avatar world.ID) bool {
	return slices.ContainsFunc(a.running(), func(item abandonedItem) bool { return item.login == avatar })
}

// tooMany fails once the calls can take half of the cores. One alone never does that.
func (a *abandonedCode) tooMany() error {
	if calls := a.count(); calls >= max(runtime.GOMAXPROCS(0)/2, 2) {
		return fmt.Errorf("%d abandoned calls of game code still run, and only a restart ends them", calls)
	}
	return nil
}

func (a *abandonedCode) remind(ctx context.Context, log *slog.Logger) {
	for wait.Sleep(ctx, time.Minute) {
		if calls := a.count(); calls > 0 {
			log.Warn("abandoned game code still runs, and each call may be using a core: restart this process when it suits", "calls", calls)
		}
	}
}
