package schema

import "iter"

// Op is what happens to an item of a collection. The numbers are part of the wire protocol.
type Op uint8

// The things that can happen to an item.
const (
	Changed Op = iota + 1
	Inserted
	Removed
)

// Change is one step from a collection to another. Its slices lie in the memory of the two.
type Change struct {
	Op Op
	// Index is the item's position once the changes before it have been made. Key is set in a map.
	Index int
	Key   []byte
	// Old is nil for an insertion, and New for a removal.
	Old, New []byte
}

// lookAhead is the longest run of inserted or removed items that is recognised between two other
// changes. A longer one costs more bytes, and the bound keeps the search linear.
const lookAhead = 16

// Changes yields the steps that turn one array, slice or map into another, from the first item to the
// last. Items that look the same on the wire are the same.
func (t *Type) Changes(old, now []byte) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		a, b := t.index(old), t.index(now)
		for t.Base == Slice && a.len() > 0 && b.len() > 0 && a.len() != b.len() && t.item.Same(a.at(a.len()-1), b.at(b.len()-1)) {
			a.end, b.end = a.end-1, b.end-1
		}
		for a.len() > 0 || b.len() > 0 {
			op, n := t.nextStep(&a, &b)
			for range n {
				c := Change{Op: op, Index: b.first}
				if op != Inserted {
					c.Key, c.Old = t.cutKey(a.at(0))
					a.first++
				}
				if op != Removed {
					c.Key, c.New = t.cutKey(b.at(0))
					b.first++
				}
				if op != 0 && !yield(c) {
					return
				}
			}
		}
	}
}

// nextStep returns what happens to the next n items. The op is zero if they stay.
func (t *Type) nextStep(a, b *itemIndex) (op Op, n int) {
	switch {
	case a.len() == 0:
		return Inserted, b.len()
	case b.len() == 0:
		return Removed, a.len()
	case t.item.Same(a.at(0), b.at(0)):
		return 0, 1
	case t.Base == Map:
		return [...]Op{Removed, Changed, Inserted}[1+t.Key.compare(a.at(0), b.at(0))], 1
	case t.Base != Slice || t.inStep(a, 1, b, 1) && (a.len() > 1) == (b.len() > 1):
		return Changed, 1
	}
	for n = 1; n <= lookAhead; n++ {
		if n < a.len() && t.inStep(a, n, b, 0) {
			return Removed, n
		}
		if n < b.len() && t.inStep(a, 0, b, n) {
			return Inserted, n
		}
	}
	return Changed, 1
}

// inStep reports whether two slices agree for a few items from i and j on, as far as both go. Where they
// are equally long, only a shift that has moved every item counts: slots that are equally empty would
// otherwise pass for one.
func (t *Type) inStep(a *itemIndex, i int, b *itemIndex, j int) bool {
	const enough = 3
	for n := range min(enough, a.len()-i, b.len()-j) {
		if !t.item.Same(a.at(i+n), b.at(j+n)) ||
			i != j && a.len() == b.len() && t.item.Same(a.at(max(i, j)+n), b.at(max(i, j)+n)) {
			return false
		}
	}
	return true
}

// itemIndex finds the items of a value from first up to end by their position.
type itemIndex struct {
	items []byte
	// starts is nil if all items are of one size.
	starts           []int32
	size, first, end int
}

func (t *Type) index(data []byte) itemIndex {
	n, items := t.open(data)
	x := itemIndex{items: items, size: t.item.least, end: n}
	if t.item.variable {
		x.starts = make([]int32, n+1)
		for i := range n {
			items = t.item.skip(items)
			x.starts[i+1] = int32(len(x.items) - len(items))
		}
	}
	return x
}

func (x *itemIndex) len() int { return x.end - x.first }

func (x *itemIndex) at(i int) []byte {
	if i += x.first; x.starts != nil {
		return x.items[x.starts[i]:x.starts[i+1]]
	}
	return x.items[i*x.size : (i+1)*x.size]
}
