package mesh

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Receive takes a frame that another node's mesh has sent, and may keep it. One goroutine at a
// time may call it for each node. A frame that makes no sense is reported to Link.Broken.
func (m *Mesh) Receive(node space.NodeID, frame []byte) {
	from := m.port.peer(node)
	from.reading.Lock()
	defer from.reading.Unlock()
	from.held = append(from.held, frame)
	m.port.readHeld(from)
}

// readHeld reads a peer's frames, up to one of a layout that is not yet in force here.
func (p *port) readHeld(from *peer) {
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
			p.mesh.options.Link.Broken(from.id, err)
		}
	}
	from.held = slices.Delete(from.held, 0, read)
}

// resume reads what other nodes sent under a layout before it was in force here.
func (p *port) resume(top *topology) {
	p.version.Store(top.layout.Version)
	for _, node := range sortedKeys(*p.peers.Load()) {
		from := p.peer(node)
		from.reading.Lock()
		p.readHeld(from)
		from.reading.Unlock()
	}
}

func (p *port) take(from space.NodeID, kind byte, body []byte) error {
	m, r := p.mesh, codec.NewReader(body)
	switch kind {
	case batchMessage:
		return p.takeBatch(from, &r)
	case postMessage:
		return p.takePost(from, &r)
	case finishedMessage:
		return p.takeFinished(from, &r)
	case agendaMessage:
		return p.takeAgenda(from, &r)
	case parcelMessage:
		return p.takeParcel(from, &r)
	case surveyMessage:
		if s := readSurvey(&r); r.Finish() == nil {
			p.offer(func() error { return m.Survey(s.topic, s.question) })
		}
	case joinMessage:
		join := core.Join{Row: bytes.Clone(r.Bytes()), Name: string(r.Bytes()), New: r.Bool()}
		if n, _ := m.rules.CountRows(join.Row); n != 1 || r.Finish() != nil || m.indexUnder(m.topology.Load(), join.Row) < 0 {
			return errors.New("a join is damaged")
		}
		if join.Row.Head().IsAvatar() {
			m.directory.Know(join.Row.Head().ID, join.Name)
		}
		p.offer(func() error { return m.route(join) })
	case replyMessage:
		far, err := exchange.DecodeFar(body, m.rules)
		for i := 0; err == nil && i < len(far.Events); i++ {
			p.offer(func() error { return m.reply(far.Events[i]) })
		}
		return err
	case doorMessage:
		return m.directory.Receive(from, body)
	case letterMessage:
		return m.options.Letter(body)
	default:
		return errors.New("a message is of an unknown type")
	}
	return r.Err()
}

// offer queues something that its sender cannot be refused, now or as soon as there is room.
func (p *port) offer(queue func() error) {
	if errors.Is(queue(), ErrQueueFull) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.overflow = append(p.overflow, queue)
	}
}

func (p *port) retry() {
	p.mu.Lock()
	waiting := p.overflow
	p.overflow = nil
	p.mu.Unlock()
	for _, queue := range waiting {
		p.offer(queue)
	}
}

func (t *topology) runs(node space.NodeID, index int) bool {
	return index < t.posters && t.whole.Blocks[index].Node == node && t.at[index] == nil
}

func (p *port) takeBatch(from space.NodeID, r *codec.Reader) error {
	top, crossing := p.mesh.topology.Load(), border{int(r.U16()), int(r.U16())}
	batch, err := exchange.DecodeBatch(r.Take(r.Len()), p.mesh.rules)
	switch inbox := top.inboxes[crossing]; {
	case err != nil:
		return err
	case inbox == nil || !top.runs(from, crossing.from) || batch.Layout != top.layout.Version:
		return errors.New("a batch is for a border that the layout lacks")
	case batch.Tick <= top.at[crossing.to].Tick() || !inbox.Push(batch):
		return fmt.Errorf("a batch of tick %d is out of step", batch.Tick)
	}
	top.at[crossing.to].ring()
	return nil
}

func (p *port) takePost(from space.NodeID, r *codec.Reader) (err error) {
	top := p.mesh.topology.Load()
	index, tick := int(r.U16()), top.first+world.Tick(r.Uvarint())
	if r.Err() != nil || !top.runs(from, index) {
		return errors.New("a post is from a region that its node lacks")
	}
	var far *exchange.Far
	if r.Len() > 0 {
		if far, err = exchange.DecodeFar(r.Take(r.Len()), p.mesh.rules); err != nil {
			return err
		}
	}
	p.mesh.post(top, index, tick, far)
	return nil
}

func (p *port) takeAgenda(from space.NodeID, r *codec.Reader) error {
	m, top := p.mesh, p.mesh.topology.Load()
	tick, overdue, surveys := top.first+world.Tick(r.Uvarint()), time.Duration(r.Varint()), codec.ReadList(r, readSurvey)
	var c *change
	if r.Bool() {
		c = &change{layout: readLayout(r, m.rules), after: tick + m.rules.FarTicks}
	}
	if err := r.Finish(); err != nil {
		return err
	}
	if from != top.layout.Leader() {
		return errors.New("an agenda is from a node that does not lead")
	}
	if c != nil {
		m.agree(c)
	}
	if clock := p.clock.Load(); clock != nil {
		clock.follow(tick, overdue)
	}
	return m.setAgenda(tick+m.rules.FarTicks, nil, surveys)
}

// whenSettled runs a function once every node's post for a tick has come, and so all that they
// sent before it.
func (p *port) whenSettled(top *topology, tick world.Tick, run func()) {
	p.mu.Lock()
	p.unsettled = append(p.unsettled, unsettled{top, tick, run})
	p.mu.Unlock()
	p.settle()
}

func (p *port) settle() {
	var due []unsettled
	p.mu.Lock()
	p.unsettled = slices.DeleteFunc(p.unsettled, func(u unsettled) bool {
		settled := u.top.board.Open(u.tick + p.mesh.rules.FarTicks)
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
