package region

import (
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// declare adds a message of type T to a list, and returns its index there.
func declare[T any](g *Game, list *[]*world.Message, what, name string, reliable bool, maxSize int) (*schema.Type, int) {
	var taken []string
	for _, m := range *list {
		taken = append(taken, m.Name)
	}
	g.checkName(what, name, taken)
	t := describe[T](g, what, name, schema.OfMessage)
	// The size of one that varies is checked each time that it is sent.
	if size := t.MinSize(); size > maxSize || !t.Variable() && t.MaxWireSize() > maxSize {
		g.failf("%s %q can take %d bytes: the most is %d", what, name, max(size, t.MaxWireSize()), maxSize)
	}
	*list = append(*list, &world.Message{Name: name, Type: t, Reliable: reliable})
	return t, len(*list) - 1
}

// mustPack returns a message packed, in memory that the next call reuses. One that cannot be sent is
// the fault of the entity that sends it.
func mustPack[T any](c *Ctx, t *schema.Type, value *T) []byte {
	r := c.region
	r.packed = schema.Pack(t, r.packed[:0], value)
	mustBeValid(checkMessage(t, r.packed))
	return r.packed
}

func checkMessage(t *schema.Type, packed []byte) error {
	if len(packed) > world.MaxMessageBytes {
		return fmt.Errorf("the message takes %d bytes, and the most is %d: send it in parts", len(packed), world.MaxMessageBytes)
	}
	return t.Check(packed)
}
