package shard

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// lifetime undoes what has been started, last first.
type lifetime struct{ closers []func() error }

func (l *lifetime) onClose(closer func() error) { l.closers = append(l.closers, closer) }

// background runs a task until the lifetime ends.
func (l *lifetime) background(task func(ctx context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { task(ctx) })
	l.onClose(func() error { cancel(); done.Wait(); return nil })
}

func (l *lifetime) end() (err error) {
	for _, closer := range slices.Backward(l.closers) {
		err = errors.Join(err, closer())
	}
	l.closers = nil
	return err
}
