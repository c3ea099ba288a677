// Package top is the live map for a terminal.
package top

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

const (
	refreshEvery = time.Second
	// feedEvery is how often handoffs are drawn, however many there are.
	feedEvery = 200 * time.Millisecond
	// patience is how long an answer may take before the figures count as stale.
	patience = 4 * time.Second
)

// Command returns the command, without the flags of adminapi.AddFlags, which it reads.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "top",
		Short: "Watch the regions, their load and the handoffs, live",
		Long: "Watch the whole world live: a map of the regions, a table that sorts, and the\n" +
			"handoffs as they happen. The last line lists the keys. It waits for a server\n" +
			"that goes away, and shows no colour if NO_COLOR is set.\n\n" +
			"With --json it prints the nodes, regions and layout once, and needs no terminal.",
		Example: "\n--admin 10.0.0.5:7780",
		RunE: func(c *cobra.Command, _ []string) error {
			client := adminapi.FromFlags(c)
			defer client.Close()
			if !cli.JSON(c) && (!isTerminal(c.InOrStdin()) || !isTerminal(c.OutOrStdout())) {
				return errors.New(`top needs a terminal; without one, use "top --json", "regions" or "handoffs --follow"`)
			}
			world, err := client.Overview(c.Context())
			if err != nil {
				return err
			}
			if cli.JSON(c) {
				return cli.PrintJSON(c, world)
			}
			return run(c.Context(), client, newModel(world, os.Getenv("NO_COLOR") == ""), tea.WithOutput(c.OutOrStdout()))
		},
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func run(ctx context.Context, client *adminapi.Client, m *model, options ...tea.ProgramOption) error {
	// The command line handles signals, by ending ctx.
	program := tea.NewProgram(m, append(options, tea.WithoutSignalHandler(), tea.WithFPS(20))...)
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, program.Quit)()
	handoffs := inbox{since: time.Now()}
	watching.Go(func() { every(ctx, refreshEvery, func() { program.Send(fetch(ctx, client)) }) })
	watching.Go(func() { every(ctx, refreshEvery, func() { handoffs.follow(ctx, client) }) })
	watching.Go(func() { every(ctx, feedEvery, func() { program.Send(handoffs.take()) }) })
	_, err := program.Run()
	return err
}

func every(ctx context.Context, pause time.Duration, step func()) {
	for step(); cli.Pause(ctx, pause); {
		step()
	}
}

// fetched is the world, or why there is no news of it.
type fetched struct {
	world adminapi.Overview
	err   error
}

func fetch(ctx context.Context, client *adminapi.Client) fetched {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New(client.Address()+" is not answering"))
	defer cancel()
	world, err := client.Overview(ctx)
	return fetched{world, err}
}

// arrivals are the handoffs of one feedEvery.
type arrivals struct {
	// restart is set if they replace those before, which a recovery may have undone.
	restart  bool
	handoffs []adminapi.Handoff
	flow
}

// flow is how many handoffs happened in a span of time, shown or not.
type flow struct {
	fresh int
	span  time.Duration
}

// inbox collects arrivals. Any goroutine may use it.
type inbox struct {
	mu sync.Mutex
	arrivals
	since time.Time
}

// follow returns when the stream ends. Why is not kept, since fetch meets the same trouble.
func (in *inbox) follow(ctx context.Context, client *adminapi.Client) {
	_ = client.Follow(ctx, adminapi.Query{Limit: keptHandoffs}, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.restart, in.handoffs = true, nil
	}, func(event adminapi.Event) error {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.fresh += int(event.Missed); event.Handoff != nil {
			in.handoffs = last(append(in.handoffs, *event.Handoff), keptHandoffs)
			if !event.Earlier {
				in.fresh++
			}
		}
		return nil
	})
}

func (in *inbox) take() (taken arrivals) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.span, in.since = time.Since(in.since), time.Now()
	taken, in.arrivals = in.arrivals, arrivals{}
	return taken
}

func last[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }
