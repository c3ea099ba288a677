package sim

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/store"
)

// This file has the faults of the journal, and the operator whom some of them call for.

var mildJournalFaults = []fault{
	{"full disk", func(s *faultInjector, _ target) {
		s.store.journal.fullUntil = max(s.store.journal.fullUntil, s.lasts(s.long()))
		s.store.journal.checkpointsFullUntil = s.store.journal.fullUntil
	}},
	{"no room for the journal", func(s *faultInjector, _ target) {
		s.store.journal.fullUntil = max(s.store.journal.fullUntil, s.lasts(s.long()))
	}},
	{"rolling upgrade", (*faultInjector).upgrade},
}

const differingHash = "crash with a hash that differs"

var harshJournalFaults = []fault{
	{"crash into another build", func(s *faultInjector, at target) {
		s.crashMany(at, 1)
		s.operator.install(s.operator.newBuild(), s.machines...)
	}},
	{"crash with a damaged journal", func(s *faultInjector, at target) {
		s.crashMany(at, 1)
		for _, stream := range s.store.journal.streams {
			stream.damaged, s.operator.damaged = true, true
		}
	}},
	{"streams that go back", (*faultInjector).loseEntries},
	{"crash with streams that go back", func(s *faultInjector, at target) {
		s.crashMany(at, 1)
		s.loseEntries(at)
	}},
	{"crash with a damaged checkpoint", func(s *faultInjector, at target) {
		s.crashMany(at, 1)
		s.operator.damageNewest()
	}},
	{differingHash, func(s *faultInjector, at target) {
		s.crashMany(at, 1)
		for _, stream := range s.store.journal.streams {
			for i, entry := range stream.entries {
				_, size := binary.Uvarint(entry[2:])
				stream.entries[i] = bytes.Clone(entry)
				stream.entries[i][2+size]++ // of its first tick
			}
		}
		s.operator.forged, s.operator.intervened = true, true
	}},
}

// loseEntries takes each stream back by itself, as the masters of a Redis Cluster can. It is harsh, since a node
// may fail before it has appended them again.
func (s *faultInjector) loseEntries(target) {
	for _, name := range slices.Sorted(maps.Keys(s.store.journal.streams)) {
		s.store.journal.streams[name].goBack(1 + int(s.upTo(8*s.period)/s.period))
	}
	s.lasts(2 * s.period)
}

// upgrade restarts one machine after another on a new build.
func (s *faultInjector) upgrade(target) {
	build := s.operator.newBuild()
	for i, m := range s.machines {
		s.schedule(s.lasts(time.Duration(i)*2*s.timeout), nil, func() {
			s.operator.install(build, m)
			s.drain(target{victim: m})
		})
	}
}

// operator installs builds, and applies a remedy when a node refuses to recover the world.
type operator struct {
	*simulator
	builds int
	// damaged and forged say what has been done to the journal. intervened is set by any cause for a refusal but damage.
	damaged, forged, intervened bool
	// repair, if set, puts back what is missing from the newest checkpoint.
	repair     func()
	repairedAt time.Duration
	// acceptsLoss starts processes with --accept-loss, until one has begun a generation.
	acceptsLoss bool
}

func (o *operator) newBuild() string {
	o.builds++
	return fmt.Sprint("build ", o.builds)
}

func (o *operator) install(build string, machines ...*machine) {
	for _, m := range machines {
		m.build, o.intervened = build, true
	}
}

// damageNewest takes a chunk from the newest checkpoint, if the one before is sound without it.
func (o *operator) damageNewest() {
	d := &o.store
	if found, _ := checkpoint.Find(o.ctx, d, d.checkpoint); len(d.committed) == 0 || found.Damaged != nil || o.acceptsLoss {
		return
	}
	name := d.committed[len(d.committed)-1]
	chunk := d.chunks[name]
	repair := func() { d.chunks[name] = chunk }
	delete(d.chunks, name)
	if found, err := checkpoint.Find(o.ctx, d, d.checkpoint); err != nil || found.Damaged == nil {
		repair()
	} else {
		o.repair = repair
	}
}

// alerts is a log's handler that calls the operator when a space has stopped in a process that goes on.
type alerts struct {
	slog.Handler
	process *process
	// space is the one that the log is for, unless that is the main one.
	space string
}

func (a alerts) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError || a.Handler.Enabled(ctx, level)
}

func (a alerts) WithAttrs(attrs []slog.Attr) slog.Handler {
	if a.Handler = a.Handler.WithAttrs(attrs); attrs[0].Key == "space" {
		a.space = attrs[0].Value.String()
	}
	return a
}

func (a alerts) Handle(ctx context.Context, record slog.Record) error {
	if p, sim := a.process, a.process.sim; strings.HasPrefix(record.Message, "the space has stopped") {
		var cause error
		record.Attrs(func(attr slog.Attr) bool { cause, _ = attr.Value.Any().(error); return cause == nil })
		sim.schedule(sim.injector.lasts(sim.period), nil, func() {
			sim.operator.refused(p, fmt.Errorf("the space %q: %w", a.space, cause))
			p.node.Stop()
		})
	}
	return a.Handler.Handle(ctx, record)
}

func (o *operator) refused(p *process, err error) {
	o.counts.Refusals++
	writer := o.writerOfJournal(p, err)
	switch foreign := p.build != writer; {
	case p.startedAt < o.repairedAt: // it may have read the store before that
	case o.repair != nil: // the journal since the checkpoint before has a gap, or is of another build
		o.repair()
		o.repair, o.repairedAt = nil, o.now
	case o.damaged:
		o.damaged, o.repairedAt = false, o.now
		for _, stream := range o.store.journal.streams {
			stream.damaged = false
			stream.bringBack(math.MaxUint64)
		}
	case foreign && (o.hasSpaces() || o.oneIn(2)):
		o.install(writer, o.machines...)
	case foreign || o.forged:
		o.acceptsLoss = true
	default:
		o.abort(o.latest, "recovery", "%s stops: %v", p.machine.name, err)
	}
}

// writerOfJournal returns the build that wrote the journal which a process has refused. Each space has its own.
func (o *operator) writerOfJournal(p *process, refusal error) string {
	if !o.hasSpaces() {
		return o.store.journal.build
	}
	record, writer := o.store.journal.index, p.build
	var space string
	if _, err := fmt.Sscanf(refusal.Error(), "the space %q", &space); err == nil {
		rows, _ := o.store.rows.ReadRows(o.ctx, store.PartitionOf(space), "space-journal:"+space) // it cannot fail
		record = rows[0]
	}
	index, _ := journal.DecodeIndex(record)
	for _, segment := range index.Segments {
		for _, stream := range segment.Streams {
			if stream.Build != p.build {
				writer = stream.Build
			}
		}
	}
	return writer
}
