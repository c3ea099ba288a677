package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Receive takes a frame that another node's engine has sent, and may keep it. One goroutine at a
// time may call it for each node. A frame that makes no sense is reported to Link.Broken.
func (m *Engine) Receive(node grid.NodeID, frame []byte) {
	from := m.remote.peer(node)
	from.reading.Lock()
	defer from.reading.Unlock()
	// Frames of the next layout may have overtaken the migration that they wait for.
	at := len(from.held)
	for at > 0 && versionOf(from.held[at-1]) > versionOf(frame) {
		at--
	}
	from.held = slices.Insert(from.held, at, frame)
	m.remote.readHeld(from)
}

func versionOf(frame []byte) uint64 {
	r := codec.NewReader(frame)
	return r.Uvarint()
}

// readHeld reads a peer's frames, up to one of a layout that is not yet in force here.
func (p *remote) readHeld(from *peer) {
	read := 0
	for _, frame := range from.held {
		r := codec.NewReader(frame)
		if r.Uvarint() > p.version.Load() {
			break
		}
		for read++; r.Len() > 0; {
			kind, body := r.U8(), r.Bytes()
			if r.Err() != nil {
				break
			}
			if err := p.take(from.id, kind, body); err != nil {
				r.Fail(err)
			}
		}
		if err := r.Err(); err != nil {
			p.engine.options.Link.Broken(from.id, err)
		}
	}
	from.held = slices.Delete(from.held, 0, read)
}

// resume reads what other nodes sent under a layout before it was in force here.
func (p *remote) resume(top *topology) {
	p.version.Store(top.layout.Version)
	for _, node := range sortedKeys(*p.peers.Load()) {
		from := p.peer(node)
		from.reading.Lock()
		p.readHeld(from)
		from.reading.Unlock()
	}
}

func (p *remote) take(from grid.NodeID, kind byte, body []byte) error {
	m, r := p.engine, codec.NewReader(body)
	switch kind {
	case batchMessage:
		return p.takeBatch(from, &r)
	case farMessage:
		return m.topology.Load().router.take(from, body)
	case roundMessage, markMessage:
		return m.topology.Load().rounds.take(from, kind, &r)
	case scheduleMessage:
		return p.takeSchedule(from, body)
	case migrationMessage:
		return p.takeMigration(from, &r)
	case barrierMessage:
		if s := readBarrier(&r); r.Finish() == nil {
			p.offer(func() error { return m.Barrier(s.topic, s.question) })
		}
	case joinMessage:
		join := tickio.Join{Row: m.rules.ReadRow(&r), Name: string(r.Bytes()), New: r.Bool(), Move: m.rules.ReadMove(&r)}
		if r.Err() == nil {
			m.directory.TakeAnnouncement(join.Row.Head().ID, &r)
		}
		if r.Finish() != nil || m.indexUnder(m.topology.Load(), join.Row) < 0 {
			return errors.New("a join is damaged")
		}
		if join.Row.Head().IsAvatar() {
			m.directory.Know(join.Row.Head().ID, join.Name)
		}
		p.offer(func() error { return m.route(join) })
	case replyMessage:
		far, err := border.DecodeFar(body, m.rules)
		for i := 0; err == nil && i < len(far.Events); i++ {
			p.offer(func() error { return m.Submit(far.Events[i]) })
		}
		return err
	case durableMessage:
		if t := m.topology.Load().tree; t.isParent(from) { // or it is from before a change of layout
			p.spread(t, from, kind, body, true)
		}
		return m.options.Progress(from, body)
	case progressMessage:
		return m.options.Progress(from, body)
	case sessionMessage:
		return m.directory.Receive(from, body)
	case rpcMessage, bulkRPCMessage:
		m.directory.Observe(r.Uvarint())
		return m.options.RPC(r.Take(r.Len()))
	default:
		return errors.New("a message is of an unknown type")
	}
	return r.Err()
}

// offer queues something that its sender cannot be refused, now or as soon as there is room.
func (p *remote) offer(queue func() error) {
	if errors.Is(queue(), ErrQueueFull) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.overflow = append(p.overflow, queue)
	}
}

func (p *remote) retry() {
	p.mu.Lock()
	waiting := p.overflow
	p.overflow = nil
	p.mu.Unlock()
	for _, queue := range waiting {
		p.offer(queue)
	}
}

func (t *topology) runs(node grid.NodeID, index int) bool {
	return index < t.publishers && t.whole.Blocks[index].Node == node && t.at[index] == nil
}

func (p *remote) takeBatch(from grid.NodeID, r *codec.Reader) error {
	top, crossing := p.engine.topology.Load(), borderKey{int(r.U16()), int(r.U16())}
	batch, err := border.DecodeBatch(r.Take(r.Len()), p.engine.rules)
	switch inbox := top.inboxes[crossing]; {
	case err != nil:
		return err
	case inbox == nil || !top.runs(from, crossing.from) || batch.Layout != top.layout.Version:
		return errors.New("a batch is for a border that the layout lacks")
	case batch.Tick <= top.at[crossing.to].Tick() || !inbox.Push(batch):
		return fmt.Errorf("a batch of tick %d is out of step", batch.Tick)
	}
	top.at[crossing.to].wake()
	return nil
}

func (p *remote) takeSchedule(from grid.NodeID, body []byte) error {
	m, top, r := p.engine, p.engine.topology.Load(), new(codec.NewReader(body))
	tick, overdue, barriers := top.first+world.Tick(r.Uvarint()), time.Duration(r.Varint()), codec.ReadList(r, readBarrier)
	var c *change
	if r.Bool() {
		c = &change{layout: readLayout(r, m.rules), after: tick + m.rules.FarTicks}
	}
	if err := r.Finish(); err != nil {
		return err
	}
	if !top.tree.isParent(from) {
		return errors.New("a schedule is from the wrong node")
	}
	p.spread(top.tree, from, scheduleMessage, body, isUrgent(tick, c))
	if c != nil {
		m.change.Store(c)
	}
	if clock := p.clock.Load(); clock != nil {
		clock.follow(tick, overdue)
	}
	return m.setSchedule(tick+m.rules.FarTicks, barriers)
}

// whenSettled runs a function once a tick is settled.
func (p *remote) whenSettled(top *topology, tick world.Tick, run func()) {
	p.mu.Lock()
	p.unsettled = append(p.unsettled, unsettled{top, tick, run})
	p.mu.Unlock()
	p.settle()
}

func (p *remote) settle() {
	var due []unsettled
	p.mu.Lock()
	p.unsettled = slices.DeleteFunc(p.unsettled, func(u unsettled) bool {
		settled := u.top.farLog.Open(u.tick + p.engine.rules.FarTicks)
		if settled {
			due = append(due, u)
		}
		return settled
	})
	p.mu.Unlock()
	for _, u := range due {
		u.run()
	}
}
