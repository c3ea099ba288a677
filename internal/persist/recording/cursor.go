package recording

import (
	"errors"
	"io"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Cursor reads a file's ticks in order. Only the goroutine that uses the file may use it.
type Cursor struct {
	file  *File
	rules *world.Rules
	// at is the index of the block that was read last, and rest what is left of its ticks.
	at   int
	rest codec.Reader
	tick world.Tick
}

// Seek returns a cursor at the last checkpoint from which tick is still to come. tick must lie
// from First to Last, and rules must have passed Header.CheckSchema.
func (f *File) Seek(rules *world.Rules, tick world.Tick) *Cursor {
	c := &Cursor{file: f, rules: rules}
	for i, b := range f.blocks {
		if b.kind == checkpointBlock && b.tick < tick {
			c.at, c.tick = i, b.tick
		}
	}
	return c
}

// Checkpoint returns the state at the cursor, or nil if the file holds none for that tick.
func (c *Cursor) Checkpoint() (*tickio.State, error) {
	for _, b := range c.file.blocks[c.at:min(c.at+2, len(c.file.blocks))] {
		if b.kind != checkpointBlock || b.tick != c.tick {
			continue
		}
		body, err := c.file.body(b)
		if err != nil {
			return nil, err
		}
		decoded, _, err := checkpoint.Decode(c.rules, body)
		if err == nil && decoded.State.Tick != b.tick {
			err = errors.New("it holds another tick")
		}
		if err != nil {
			return nil, c.file.damaged(b.offset, err)
		}
		return decoded.State, nil
	}
	return nil, nil
}

// Next returns the next tick. After the last, the error is io.EOF or File.Damage.
func (c *Cursor) Next() (*Tick, error) {
	for c.rest.Len() == 0 {
		if err := c.nextBlock(); err != nil {
			return nil, err
		}
	}
	t, b := readTick(&c.rest, c.rules), c.file.blocks[c.at]
	if t.Number != c.tick+1 || (t.Number == b.tick) != (c.rest.Len() == 0) {
		c.rest.Fail(errors.New("ticks are missing"))
	}
	if err := c.rest.Err(); err != nil {
		return nil, c.file.damaged(b.offset, err)
	}
	c.tick = t.Number
	return t, nil
}

func (c *Cursor) nextBlock() error {
	f := c.file
	if c.at+1 == len(f.blocks) {
		if f.Damage != nil {
			return f.Damage
		}
		return io.EOF
	}
	c.at++
	b := f.blocks[c.at]
	if b.kind == checkpointBlock { // it is not needed, but damage must not go unseen
		_, err := f.body(b)
		return err
	}
	content, err := f.unpack(b)
	if err == nil && len(content) == 0 {
		return f.damaged(b.offset, errors.New("it is empty"))
	}
	c.rest = codec.NewReader(content)
	return err
}
