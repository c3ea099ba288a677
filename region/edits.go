package region

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/worldmesh/worldmesh/internal/world"
)

// edit is an entity's private copy of one component, for one tick. Only its packed form is committed, so
// nothing that game code still points at becomes part of the world.
type edit struct {
	component *world.Component
	value     any
	// packed is set by packEdits, if the value has changed.
	packed []byte
	// previous is the Scratch.LastEdit before this one.
	previous int32
}

// editsOf yields the edits of one entity.
func (r *region) editsOf(draft world.Draft) iter.Seq[*edit] {
	return func(yield func(*edit) bool) {
		for n := draft.Scratch().LastEdit; n != 0 && yield(&r.edits[n-1]); {
			n = r.edits[n-1].previous
		}
	}
}

// packEdits readies an entity's edits for commit, or returns why one cannot be kept.
func (r *region) packEdits(row world.Row, draft world.Draft) error {
	for e := range r.editsOf(draft) {
		old := row.Blob(e.component).Data
		if r.packed = e.component.Pack(r.packed[:0], e.value); bytes.Equal(r.packed, old) {
			continue
		}
		if err := checkComponent(e.component, r.packed, len(old)); err != nil {
			return err
		}
		e.packed = bytes.Clone(r.packed)
	}
	return nil
}

// checkComponent lets a value that a migration has left over the limit be edited, as long as it does not grow.
func checkComponent(c *world.Component, packed []byte, oldSize int) error {
	if len(packed) > max(world.MaxComponentBytes, oldSize) {
		return fmt.Errorf("component %s: it takes %d bytes, and the most is %d: split it", c.Name, len(packed), world.MaxComponentBytes)
	}
	if err := c.Type.Check(packed); err != nil {
		return fmt.Errorf("component %s: %w", c.Name, err)
	}
	return nil
}

// view is a value that game code has been given to read.
type view struct {
	component *world.Component
	blob      *world.Blob
}

// checkViews makes it a fault if the code that has just run wrote through a view.
func (r *region) checkViews() {
	if written := r.repairViews(); written != nil {
		if _, global := written.Handle.(AnyGlobal); global {
			panic(fmt.Sprintf("game code wrote to the global %q through Get, which is read-only: send it an event", written.Name))
		}
		panic(fmt.Sprintf("game code wrote to the component %q through Get or Read, which are read-only: use Edit", written.Name))
	}
}

// repairViews undoes all writes through views, and returns a component that had one.
func (r *region) repairViews() (written *world.Component) {
	for _, v := range r.views {
		if v.component.RepairView(v.blob, &r.packed) {
			written = v.component
		}
	}
	r.views = r.views[:0]
	return written
}
