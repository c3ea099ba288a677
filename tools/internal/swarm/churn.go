package swarm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/transport/client"
)

// longestAbsence is how long a bot stays away at most. It is well within any session's grace.
const longestAbsence = 2 * time.Second

// churn has every bot leave and come back now and then, until ctx ends and all are back.
func (s *Swarm) churn(ctx context.Context) {
	var bots sync.WaitGroup
	for i, p := range s.players {
		bots.Go(func() {
			for cli.Pause(ctx, time.Duration(rand.ExpFloat64()*float64(s.options.Churn))) {
				if err := s.comeAndGo(i); err != nil {
					s.note(p, err)
					return
				}
			}
		})
	}
	bots.Wait()
}

// comeAndGo has bot i either log out and in, or hang up and resume.
func (s *Swarm) comeAndGo(i int) error {
	p, resume := s.players[i], ""
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	old := p.client
	if err := old.Err(); err != nil {
		return err
	}
	if rand.N(2) == 0 {
		resume = old.ResumeToken()
	} else {
		// On a bad link the confirmation may be lost, and the next login shows whether it has worked.
		leaving, cancel := context.WithTimeout(ctx, logoutTimeout)
		_ = old.Logout(leaving)
		cancel()
	}
	old.Close()
	var stats client.Stats
	old.Do(func(r *client.Replica) { stats = r.Stats(); p.startAfresh(r) })
	cli.Pause(ctx, rand.N(longestAbsence))
	if err := s.join(ctx, i, resume); err != nil {
		return fmt.Errorf("coming back: %w", err)
	}
	p.past, p.returns = add(p.past, stats), p.returns+1
	return nil
}

// add sums what a result reports.
func add(a, b client.Stats) client.Stats {
	return client.Stats{
		Snapshots: a.Snapshots + b.Snapshots, Visible: a.Visible + b.Visible, Bytes: a.Bytes + b.Bytes,
		ViewErrors: a.ViewErrors + b.ViewErrors, Reconnects: a.Reconnects + b.Reconnects, Restarts: a.Restarts + b.Restarts,
	}
}
