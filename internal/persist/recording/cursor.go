package recording

import (
	"errors"
	"fmt"
	"io"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Cursor reads a file's ticks in order. Only the goroutine that uses the file may use it.
type Cursor struct {
	file        *File
	rules       *world.Rules
	checkpoints map[world.Tick][]part
	readers     []*reader
	// tick is the one that was read last.
	tick world.Tick
}

// Seek returns a cursor at the last checkpoint from which tick is still to come. tick must lie
// from First to Last, and rules must have passed Header.CheckSchema.
func (f *File) Seek(rules *world.Rules, tick world.Tick) *Cursor {
	c := &Cursor{file: f, rules: rules, checkpoints: f.checkpoints()}
	for at := range c.checkpoints {
		if at < tick {
			c.tick = max(c.tick, at)
		}
	}
	for _, file := range f.files() {
		r := &reader{File: file}
		for r.at+1 < len(file.blocks) && file.blocks[r.at+1].tick <= c.tick {
			r.at++
		}
		c.readers = append(c.readers, r)
	}
	return c
}

// Checkpoint returns the state at the cursor, or nil if the file holds none for that tick.
func (c *Cursor) Checkpoint() (*tickio.State, error) {
	var states []tickio.State
	for _, p := range c.checkpoints[c.tick] {
		body, err := p.file.body(p.block)
		if err != nil {
			return nil, err
		}
		if p.kind == partBlock {
			body = body[partHeadBytes:]
		}
		decoded, _, err := checkpoint.Decode(c.rules, body)
		if err == nil && decoded.State.Tick != p.tick {
			err = errors.New("it holds another tick")
		}
		if err != nil {
			return nil, p.file.damaged(p.offset, err)
		}
		states = append(states, *decoded.State)
	}
	if states == nil {
		return nil, nil
	}
	return tickio.Merge(states), nil
}

// Next returns the next tick. After the last, the error is io.EOF or File.Damage.
func (c *Cursor) Next() (*journal.Tick, error) {
	if c.tick >= c.file.Last {
		return nil, c.end()
	}
	var shares []*journal.Share
	var source *reader
	for _, r := range c.readers {
		if r.First <= c.tick+1 && c.tick < r.Last {
			share, err := r.next(c.tick + 1)
			if err != nil {
				return nil, err
			}
			shares, source = append(shares, share), r
		}
	}
	if !journal.Whole(shares) {
		return nil, fmt.Errorf("tick %d is not whole: %w, or stop before it with --until %d", c.tick+1, errNodesMissing, c.tick)
	}
	t, err := journal.Read(c.rules, shares)
	if err != nil {
		return nil, source.damaged(source.blocks[source.at].offset, err)
	}
	c.tick++
	return t, nil
}

// end looks at a last checkpoint, which is not needed, so that damage does not go unseen.
func (c *Cursor) end() error {
	for _, r := range c.readers {
		if last := r.blocks[len(r.blocks)-1]; last.hasState() {
			if _, err := r.body(last); err != nil {
				return err
			}
		}
	}
	if c.file.Damage != nil {
		return c.file.Damage
	}
	return io.EOF
}

// reader reads one node's shares.
type reader struct {
	*File
	// at is the index of the block that was read last, and rest what is left of its ticks.
	at   int
	rest []*journal.Share
}

// next returns the share of a tick that the file covers.
func (r *reader) next(tick world.Tick) (*journal.Share, error) {
	for len(r.rest) == 0 {
		if err := r.nextBlock(); err != nil {
			return nil, err
		}
	}
	share, b := r.rest[0], r.blocks[r.at]
	if r.rest = r.rest[1:]; share.Tick != tick || (tick == b.tick) != (len(r.rest) == 0) {
		return nil, r.damaged(b.offset, errors.New("ticks are missing"))
	}
	return share, nil
}

func (r *reader) nextBlock() error {
	r.at++
	b := r.blocks[r.at]
	if b.hasState() { // it is not needed, but damage must not go unseen
		_, err := r.body(b)
		return err
	}
	content, err := r.unpack(b)
	if err != nil {
		return err
	}
	if b.version == 1 {
		r.rest, err = decodeFormat1(content)
	} else {
		r.rest, err = new(journal.Decoder).Decode(content)
	}
	if err == nil && len(r.rest) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return r.damaged(b.offset, err)
	}
	return nil
}

func decodeFormat1(content []byte) (shares []*journal.Share, err error) {
	r := codec.NewReader(content)
	for r.Len() > 0 {
		shares = append(shares, &journal.Share{Tick: world.Tick(r.U64()), Hash: r.U64(), Entries: r.Bytes(), Nodes: []grid.NodeID{0}, ShortReplies: true})
	}
	return shares, r.Err()
}
