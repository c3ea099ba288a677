package replication

import (
	"cmp"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// crowd is the entities of some cells, sorted by kind and then into buckets that hold about one each. Most of what
// is in range of a full view has no chance of a place. Viewers who stand together share one crowd, and each reads
// only the buckets nearest to it.
type crowd struct {
	// It has the cells from low to high, unless valid is unset. home is that of the last viewer who lacked any.
	valid           bool
	low, high, home grid.Cell
	spans           []frame.Span

	// origin is the least X and Y of any member, and width the side of a square that holds them all.
	origin geom.Vec3
	width  float64
	kinds  []buckets
	// The members of bucket n are members[starts[n]:starts[n+1]].
	starts  []int32
	members []member
	// favoured is in order of avatar.
	favoured []favoured

	// bucketOf has each member's bucket, in the order of spans.
	bucketOf []int32
}

// buckets is one kind's square of buckets, row by row from the bucket first.
type buckets struct {
	count, first, side int
	// scale is buckets for each world unit.
	scale float64
}

// at returns the row or column that lies at a distance from the origin.
func (b *buckets) at(distance float64) int { return min(max(int(distance*b.scale), 0), b.side-1) }

// member is an index entry, and where it is from the origin.
type member struct {
	x, y  float32
	place int32
}

// favoured is an index entry that an avatar owns or is engaged by.
type favoured struct {
	avatar world.ID
	place  int32
}

// cover makes sure that the crowd has the cells from low to high, for a viewer in the cell home.
func (c *crowd) cover(f *frame.Frame, low, high, home grid.Cell) {
	if c.valid {
		wideLow := grid.Cell{X: min(low.X, c.low.X), Y: min(low.Y, c.low.Y), Z: min(low.Z, c.low.Z)}
		wideHigh := grid.Cell{X: max(high.X, c.high.X), Y: max(high.Y, c.high.Y), Z: max(high.Z, c.high.Z)}
		if wideLow == c.low && wideHigh == c.high {
			return
		}
		if home == c.home { // or the viewers of one cell could take turns to sort it again
			low, high = wideLow, wideHigh
		}
	}
	c.valid, c.low, c.high, c.home = true, low, high, home
	c.spans = f.AppendCellSpans(c.spans[:0], low, high)
	c.measure(f)
	c.sort(f)
}

// measure lays out the buckets, and lists the favoured.
func (c *crowd) measure(f *frame.Frame) {
	c.kinds, c.favoured = zeroed(c.kinds, len(f.Rules().Kinds)), c.favoured[:0]
	left, bottom, right, top := math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)
	for _, span := range c.spans {
		for place := span.Start; place < span.End; place++ {
			entry := &f.Index[place]
			c.kinds[entry.Kind].count++
			if x, y := entry.Pos.X, entry.Pos.Y; x < left || x > right || y < bottom || y > top {
				left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
			}
			if entry.Favoured {
				head := f.Row(entry.Handle).Head()
				c.favoured = append(c.favoured, favoured{head.Owner, place}, favoured{head.Focus, place})
			}
		}
	}
	c.favoured = slices.DeleteFunc(c.favoured, func(it favoured) bool { return it.avatar == 0 })
	slices.SortFunc(c.favoured, func(a, b favoured) int { return cmp.Compare(a.avatar, b.avatar) })
	c.origin, c.width = geom.Vec3{X: left, Y: bottom}, max(right-left, top-bottom, 1)
	total := 0
	for k := range c.kinds {
		b := &c.kinds[k]
		b.first, b.side = total, int(math.Sqrt(float64(b.count)))
		b.scale, total = float64(b.side)/c.width, total+b.side*b.side
	}
	c.starts = zeroed(c.starts, total+1)
}

// sort is a counting sort of the members into their buckets.
func (c *crowd) sort(f *frame.Frame) {
	c.bucketOf = c.bucketOf[:0]
	for _, span := range c.spans {
		for place := span.Start; place < span.End; place++ {
			entry := &f.Index[place]
			b := &c.kinds[entry.Kind]
			n := b.first + b.at(entry.Pos.Y-c.origin.Y)*b.side + b.at(entry.Pos.X-c.origin.X)
			c.bucketOf = append(c.bucketOf, int32(n))
			c.starts[n]++
		}
	}
	end := int32(0)
	for n, count := range c.starts {
		end += count
		c.starts[n] = end
	}
	c.members = slices.Grow(c.members[:0], int(end))[:end]
	bucketOf := c.bucketOf
	for _, span := range c.spans {
		for place := span.Start; place < span.End; place, bucketOf = place+1, bucketOf[1:] {
			pos, start := &f.Index[place].Pos, &c.starts[bucketOf[0]]
			*start--
			c.members[*start] = member{float32(pos.X - c.origin.X), float32(pos.Y - c.origin.Y), place}
		}
	}
}

// favouring returns the entries that an avatar owns or is engaged by. One can be there twice.
func (c *crowd) favouring(avatar world.ID) []favoured {
	first, _ := slices.BinarySearchFunc(c.favoured, avatar, func(it favoured, id world.ID) int { return cmp.Compare(it.avatar, id) })
	end := first
	for end < len(c.favoured) && c.favoured[end].avatar == avatar {
		end++
	}
	return c.favoured[first:end]
}

// appendUnmarked appends the places of a kind that are within radius of centre on the ground, and whose mark is
// not seen. It may add some that are a little farther away.
func (c *crowd) appendUnmarked(places []int32, kind int, centre geom.Vec3, radius float64, marks []uint32, seen uint32) []int32 {
	const rounding = 1.0 / (1 << 20)
	b, x, y := &c.kinds[kind], centre.X-c.origin.X, centre.Y-c.origin.Y
	if b.count == 0 {
		return places
	}
	radius += rounding * (c.width + radius)
	left, right, n := b.at(x-radius), b.at(x+radius), len(places)
	places = slices.Grow(places, b.count)[:n+b.count]
	for row, last := b.at(y-radius), b.at(y+radius); row <= last; row++ {
		starts := c.starts[b.first+row*b.side:]
		n += within(places[n:], c.members[starts[left]:starts[right+1]], float32(x), float32(y), float32(radius*radius), marks, seen)
	}
	return places[:n]
}

// within always stores, since a branch on the answer would be mispredicted.
func within(places []int32, members []member, x, y, limit float32, marks []uint32, seen uint32) (n int) {
	for _, m := range members {
		dx, dy := m.x-x, m.y-y
		places[n] = m.place
		n += bit(dx*dx+dy*dy <= limit) & bit(marks[m.place] != seen)
	}
	return n
}

// zeroed returns n zeros, in the memory of s if that is enough.
func zeroed[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }
