package cmd

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// stopOnSignals returns a context that ends when the server is asked to stop. From then on until
// the process exits, no signal but SIGKILL cuts the last save short.
func stopOnSignals(parent context.Context, log *slog.Logger, stderr io.Writer) (context.Context, context.CancelFunc) {
	// A write to a closed pipe then fails instead. It is no reason to stop: a broken socket raises it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancel(parent)
	go func() {
		stopping := false
		for s := range signals {
			if s == syscall.SIGQUIT {
				var stacks bytes.Buffer
				_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a buffer takes any write
				_, _ = stacks.WriteTo(stderr)
			} else if stopping {
				log.Info("the server is already stopping; only SIGKILL ends it sooner, without the last save", "signal", s.String())
			}
			stopping = true
			stop()
		}
	}()
	return ctx, stop
}
