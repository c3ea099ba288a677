package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// backups lets any node read one moment of the world while that plays on.
//
// A checkpoint and the characters that are stored as it is taken make a whole world, as they do after a
// crash. So the node that takes a backup first has every node ask it before writing a character. It
// holds those requests until the checkpoint is taken, and from then on keeps a copy of each record
// before it lets that be replaced. Only the main space's is used, for all spaces. Any goroutine may use it.
type backups struct {
	world    *World
	announce *rpc.Question[backupNotice, bool]
	preserve *rpc.Question[preserveRequest, rpc.None]
	spaces   *rpc.Question[[]world.SpaceID, []world.SpaceID]

	mu sync.Mutex
	// running are the backups of all nodes, and snapshots those of this one.
	running   map[backupID]backupNotice
	snapshots map[backupID]*Snapshot
	serial    uint64
}

type backupID struct {
	Node   grid.NodeID
	Serial uint64
}

// backupNotice tells a node how far a backup has got. The answer is whether it knew of that backup.
type backupNotice struct {
	ID   backupID
	Step backupStep
}

type backupStep int

const (
	// readingChunks also keeps the leader from deleting any.
	readingChunks backupStep = iota
	readingCharacters
	backupEnded
	// foundDamage ends a backup too, and has the next checkpoint written whole.
	foundDamage
)

type preserveRequest struct {
	ID    backupID
	Names []string
}

func (b *backups) define(w *World) {
	b.world, b.running, b.snapshots = w, map[backupID]backupNotice{}, map[backupID]*Snapshot{}
	if w.Space() != world.Main {
		return
	}
	b.defineSpaces(w)
	b.announce = rpc.Handle(w.RPC(), "backup.notice", func(notice backupNotice, reply func(bool, error)) { reply(b.note(notice), nil) })
	b.preserve = rpc.Define(w.RPC(), "backup.preserve", func(ctx context.Context, request preserveRequest) (rpc.None, error) {
		b.mu.Lock()
		s := b.snapshots[request.ID]
		b.mu.Unlock()
		if s != nil {
			s.preserve(ctx, request.Names)
		}
		return false, nil
	})
}

func (b *backups) note(notice backupNotice) (known bool) {
	if notice.Step == foundDamage {
		b.world.checkpoints.writer.Spoil()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known = b.running[notice.ID]; notice.Step >= backupEnded {
		delete(b.running, notice.ID)
	} else if known || notice.Step == readingChunks {
		b.running[notice.ID] = notice
	}
	return known
}

func (b *backups) notices() []backupNotice {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.running))
}

func (b *backups) needChunks() bool {
	return slices.ContainsFunc(b.notices(), func(notice backupNotice) bool { return notice.Step == readingChunks })
}

var errNodesChanged = errors.New("a node has joined or left the cluster during the backup: take it again")

// rearranged ends the backups that cannot vouch for every node: one that joins writes without asking.
func (b *backups) rearranged(layout grid.Layout) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.running, func(id backupID, _ backupNotice) bool { return !layout.Has(id.Node) })
	for _, s := range b.snapshots {
		if !slices.Equal(s.nodes, layout.Members()) {
			s.fail(errNodesChanged)
		}
	}
}

// guardedStore is the store as logins use it.
type guardedStore struct {
	store.Store
	backups *backups
}

func (b *backups) guard(s store.Store) store.Store { return guardedStore{s, b} }

func (g guardedStore) Save(ctx context.Context, writes []store.Write) ([]error, error) {
	b := g.backups
	if main := b.world.space.node.World(); b.world.Space() != world.Main && main != nil {
		b = &main.backups // without that, the main space is recovering, which fails every backup
	}
	for _, notice := range b.notices() {
		request := preserveRequest{ID: notice.ID}
		for _, w := range writes {
			request.Names = append(request.Names, w.Lease.Name)
		}
		if _, err := b.preserve.One(ctx, notice.ID.Node, request); err != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("waiting for a backup's checkpoint: %w", err)
		} else if err != nil { // its node has stopped, and the backup cannot be confirmed without this one
			b.note(backupNotice{notice.ID, backupEnded})
		} else if slices.ContainsFunc(writes, func(w store.Write) bool { return character.IsNone(w.Data) }) {
			// Accounts are not preserved, so the backup would have the old character under a name that is free for anyone.
			b.note(backupNotice{notice.ID, backupEnded})
		}
	}
	return g.Store.Save(ctx, writes)
}

// Snapshot is the world at one moment. Its memory follows how many characters are saved while it is
// open. One goroutine at a time may use it.
type Snapshot struct {
	store.Store
	backups  *backups
	id       backupID
	nodes    []grid.NodeID
	manifest checkpoint.Manifest
	spaces   []spacestore.Exported
	// releaseMail is nil unless mail and records are being held as they are.
	releaseMail func(context.Context) error

	// taken is closed once the checkpoint is. open ends with the reason why the snapshot is of no more use.
	taken chan struct{}
	open  context.Context //nolint:containedctx // it is the snapshot's own lifetime
	fail  context.CancelCauseFunc

	mu sync.Mutex
	// preserved has the records that may have been replaced since the moment.
	preserved map[string][]byte
}

// Snapshot takes a checkpoint, and returns the world as of its tick. It blocks. The caller must Close the result.
func (w *World) Snapshot(ctx context.Context) (*Snapshot, error) {
	b := &w.backups
	s := &Snapshot{Store: w.space.store, backups: b, taken: make(chan struct{}), preserved: map[string][]byte{}}
	s.open, s.fail = context.WithCancelCause(context.Background())
	b.mu.Lock()
	b.serial++
	s.id, s.nodes = backupID{w.self(), b.serial}, w.RPC().Nodes()
	b.snapshots[s.id] = s
	b.mu.Unlock()

	_, err := b.announce.All(ctx, backupNotice{s.id, readingChunks})
	if err == nil && w.space.rules.Mail != nil {
		s.releaseMail, err = inbox.Hold(ctx, s.Store, time.Now(), mailHold)
	}
	if err == nil { // side by side, since logouts and moves wait for both
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() (err error) { s.manifest, err = w.checkpoints.wanted.Leader(ctx, false); return err })
		both.Go(func() (err error) { s.spaces, err = b.exportSpaces(ctx); return err })
		err = both.Wait()
	}
	if err != nil {
		s.Close(err)
		return nil, fmt.Errorf("no checkpoint could be taken for the backup: %w", err)
	}
	close(s.taken)
	return s, nil
}

// preserve keeps the stored records of those who have not been saved since the moment. The first copy
// that is kept was read before any write, since each write waits for a copy.
func (s *Snapshot) preserve(ctx context.Context, names []string) {
	select {
	case <-s.taken:
	case <-s.open.Done():
		return
	}
	s.mu.Lock()
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, has := s.preserved[name]; return has })
	s.mu.Unlock()
	records, err := s.Store.ReadCharacters(ctx, names)
	if err != nil {
		s.fail(err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, name := range names {
		if _, has := s.preserved[name]; !has {
			s.preserved[name] = records[i]
		}
	}
}

// Checkpoint returns that of the moment.
func (s *Snapshot) Checkpoint() checkpoint.Manifest { return s.manifest }

// ReleaseChunks lets those of the checkpoint be deleted.
func (s *Snapshot) ReleaseChunks() { s.tell(readingCharacters) }

func (s *Snapshot) tell(step backupStep) {
	s.backups.announce.Start(s.backups.world.RPC().Nodes(), backupNotice{s.id, step}, func([]rpc.Answer[bool]) {})()
}

// mailHold is the longest that mail waits for a backup, also for one whose node has died.
const mailHold = 2 * time.Minute

// EachRow gives the other spaces and then all other rows, and lets mail go on.
func (s *Snapshot) EachRow(ctx context.Context, visit func(store.Partition, []store.Row) error) error {
	for _, space := range s.spaces {
		if err := visit(space.Partition, space.Rows); err != nil {
			return err
		}
	}
	if err := store.EachRow(ctx, s.Store, func(p store.Partition, rows []store.Row) error {
		return visit(p, slices.DeleteFunc(rows, func(row store.Row) bool { return spacestore.IsRow(row.Key) || !inbox.InBackup(row.Key) }))
	}); err != nil {
		return err
	}
	return s.endMailHold(ctx)
}

func (s *Snapshot) endMailHold(ctx context.Context) (err error) {
	if release := s.releaseMail; release != nil {
		s.releaseMail, err = nil, release(ctx)
	}
	return err
}

// Elsewhere returns the players whose characters the other spaces' checkpoints have.
func (s *Snapshot) Elsewhere() map[string]bool {
	players := map[string]bool{}
	for _, space := range s.spaces {
		maps.Copy(players, space.Players)
	}
	return players
}

// ReadCharacters returns the records as they were at the moment.
func (s *Snapshot) ReadCharacters(ctx context.Context, names []string) ([][]byte, error) {
	records, err := s.Store.ReadCharacters(ctx, names)
	if err != nil {
		return nil, err
	}
	// This comes second: a record that has been replaced by now was preserved before.
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, name := range names {
		if record, has := s.preserved[name]; has {
			records[i] = record
		}
	}
	return records, context.Cause(s.open)
}

var errInterrupted = errors.New("the world has stopped or recovered from a crash, or a character was deleted, during the backup: take it again")

// Confirm returns nil if no character has been written behind the snapshot's back, and the store has lost none.
func (s *Snapshot) Confirm(ctx context.Context) error {
	w := s.backups.world
	answers, err := s.backups.announce.All(ctx, backupNotice{s.id, readingCharacters})
	if err != nil || slices.ContainsFunc(answers, func(a rpc.Answer[bool]) bool { return !a.Value }) {
		return cmp.Or(context.Cause(s.open), errInterrupted)
	}
	stored, _, err := s.ReadMembership(ctx)
	if err == nil && stored.WorldLease != w.Lease {
		return errInterrupted
	}
	return cmp.Or(err, s.Verify(ctx), context.Cause(s.open))
}

// Close takes why the backup has failed, or nil.
func (s *Snapshot) Close(failure error) {
	s.fail(context.Canceled)
	ctx, cancel := context.WithTimeout(context.Background(), journalTimeout)
	defer cancel()
	_ = s.endMailHold(ctx) // or it runs out
	s.backups.mu.Lock()
	delete(s.backups.snapshots, s.id)
	s.backups.mu.Unlock()
	if errors.Is(failure, store.ErrUnreadable) {
		s.tell(foundDamage)
	} else {
		s.tell(backupEnded)
	}
}
