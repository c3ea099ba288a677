// Package dev serves a game, and swaps in a new build whenever its source is saved.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// Options say what to run. They are a plain value.
type Options struct {
	// Flags are given to every "serve", and FirstFlags only until one has started.
	Flags, FirstFlags []string
	// Config is the configuration file, if there is one. Saving it restarts the server too.
	Config         string
	Stdout, Stderr io.Writer
}

// session is one run of "dev". Only its goroutine may use it.
type session struct {
	Options
	builder *builder
	// last is the newest build that has started, and server its process, if that still runs.
	last   *build
	server *server
}

// Run serves the game in the current folder until ctx ends or the server stops without an error.
func Run(ctx context.Context, options Options) (err error) {
	folder, err := os.MkdirTemp("", "worldmesh-dev-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	s := &session{Options: options}
	if s.builder, err = newBuilder(ctx, folder, options.Config); err != nil {
		return err
	}
	s.sayf("building %s", s.builder.pkg)
	watched := newSources(s.builder.pkg, options.Config)
	for ctx.Err() == nil {
		began := time.Now()
		watched.remember(ctx)
		built, err := s.update(ctx, began)
		if err != nil {
			return err
		}
		if ended := s.await(ctx, watched, built); ended {
			return nil
		}
	}
	return s.stop()
}

// update builds the game and serves that build. It fails only if the very first server does not start, since the
// cause is then more likely a flag or a port than the source.
func (s *session) update(ctx context.Context, began time.Time) (built bool, _ error) {
	next, err := s.builder.build(ctx)
	switch {
	case ctx.Err() != nil:
		return false, nil
	case err != nil && s.server != nil:
		s.sayf("the build failed, so the last one keeps running:\n%v", err)
		return false, nil
	case err != nil:
		s.sayf("the build failed; save a file to try again:\n%v", err)
		return false, nil
	case s.last == nil:
		return true, s.start(ctx, next)
	case s.server != nil && next.sums == s.last.sums:
		s.sayf("the build is unchanged")
		next.remove()
	default:
		s.replace(ctx, next, began)
	}
	return true, nil
}

func (s *session) replace(ctx context.Context, next *build, began time.Time) {
	old := s.last
	if s.server == nil {
		// It has crashed, and only the build that wrote a journal can replay it. If that fails, the new one says why.
		_ = s.start(ctx, old)
	}
	if err := s.stop(); err != nil {
		s.sayf("%v", err)
	}
	if s.start(ctx, next) == nil {
		s.sayf("the new build runs, after %.1f s", time.Since(began).Seconds())
		old.remove()
		return
	}
	next.remove()
	if s.start(ctx, old) == nil {
		s.sayf("the new build did not start, so the last one runs again")
	} else if ctx.Err() == nil {
		s.sayf("neither the new build nor the last one has started; save a file to try again")
	}
}

// await returns once a source has changed or ctx has ended, or else reports that the server was stopped on purpose.
func (s *session) await(ctx context.Context, watched *sources, built bool) (ended bool) {
	for poll := time.Tick(pollEvery); !watched.changed(ctx, built); {
		var gone <-chan struct{}
		if s.server != nil {
			gone = s.server.gone
		}
		select {
		case <-poll:
		case <-ctx.Done():
			return false
		case <-gone:
			err := s.stop()
			if err == nil {
				return true
			}
			s.sayf("%v; save a file to start it again", err)
		}
	}
	return false
}

func (s *session) start(ctx context.Context, b *build) error {
	started, ready, err := startServer(ctx, b.path, slices.Concat(s.Flags, s.FirstFlags), s.Stdout, s.Stderr)
	if err != nil {
		return err
	}
	if s.last == nil { // later servers have the same addresses
		_, _ = io.WriteString(s.Stdout, ready.Announcement)
	}
	s.server, s.last, s.Flags, s.FirstFlags = started, b, append(s.Flags, ready.Flags...), nil
	return nil
}

func (s *session) stop() error {
	running := s.server
	if s.server = nil; running == nil {
		return nil
	}
	return running.stop()
}

func (s *session) sayf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Stderr, "dev: "+format+"\n", args...)
}
