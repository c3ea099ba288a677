package client

import (
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Input is an encoded input, which can be sent any number of times. Its fields are as the server
// will see them, after rounding. It never changes, so any goroutine may keep it.
//
// It may be kept across a deploy of the game: see [Replica.SendInput].
type Input struct {
	Name string
	Record

	game     *description
	reliable bool
	// item is the input's index and its value, as on the wire of that game.
	item []byte
}

// Encode prepares an input. value is a struct or a map, whose fields are matched by name, or for an input
// that is a bare value, such as a string, that value. It refuses whatever the server would.
func (r *Replica) Encode(name string, value any) (Input, error) {
	index := r.game.inputIndex(name)
	if index < 0 {
		return Input{}, fmt.Errorf("the game %q has no input %q", r.world.Game, name)
	}
	return r.game.encode(index, formOf(r.world.Inputs[index].Type, value), value)
}

func (d *description) encode(index int, form *schema.Type, value any) (Input, error) {
	message := &d.world.Inputs[index]
	data, err := form.AppendValue(nil, value, true)
	if err != nil {
		return Input{}, fmt.Errorf("input %q: %w", message.Name, err)
	}
	item, limit, remedy := form.AppendWire([]byte{byte(index)}, data), world.MaxInputBytes, "send less, or have the game declare it reliable"
	if message.Reliable {
		limit, remedy = world.MaxRequestBytes, "send it in parts"
	}
	if size := max(len(data), len(item)-1); size > limit {
		return Input{}, fmt.Errorf("input %q: it takes %d bytes, and the most is %d: %s", message.Name, size, limit, remedy)
	}
	return d.decodeInput(item), nil
}

func (d *description) inputIndex(name string) int {
	return slices.IndexFunc(d.world.Inputs, func(m protocol.Message) bool { return m.Name == name })
}

// decodeInput takes an item that Encode has made for this game.
func (d *description) decodeInput(item []byte) Input {
	message, in := &d.world.Inputs[item[0]], codec.NewReader(item[1:])
	data := message.Type.ReadWire(&in, nil, world.MaxMessageBytes)
	return Input{Name: message.Name, Record: recordOf(&d.inputs[item[0]], data), game: d, reliable: message.Reliable, item: item}
}

// adapt returns an input as the server's present game reads it, if it means the same there.
func (r *Replica) adapt(in Input) (Input, error) {
	if in.game == r.game {
		return in, nil
	}
	if in.game == nil {
		return in, fmt.Errorf("%w: it was not made by Encode", ErrInputChanged)
	}
	old := &in.game.world.Inputs[in.item[0]]
	var err error
	index := r.game.inputIndex(old.Name)
	switch {
	case index < 0 || in.game.world.Game != r.world.Game:
		err = fmt.Errorf("the game %q does not have it", r.world.Game)
	case r.world.Inputs[index].Reliable != old.Reliable:
		err = fmt.Errorf("whether it is reliable is now %t", !old.Reliable)
	default:
		err = checkSameMeaning(old.Type, r.world.Inputs[index].Type, "it")
	}
	if err == nil {
		in, err = r.game.encode(index, r.world.Inputs[index].Type, old.Type.Value(in.packed(), 0))
	}
	if err != nil {
		return in, fmt.Errorf("input %q: %w: %w", old.Name, ErrInputChanged, err)
	}
	return in, nil
}

// checkSameMeaning allows new fields, other sizes, and a string in place of a text or the reverse. Whether
// a value still fits is for encode to say.
func checkSameMeaning(old, now *schema.Type, path string) error {
	switch {
	case getters[old.Base] == "Text" && getters[now.Base] == "Text":
	case old.Base != now.Base || old.Step != now.Step || old.Base == schema.Float && now.Size < old.Size:
		return fmt.Errorf("%s has another type", path)
	case old.Base == schema.Map && old.Key.Base != now.Key.Base:
		return fmt.Errorf("%s has another type of key", path)
	case old.Base.HasItems():
		return checkSameMeaning(old.Elem, now.Elem, path)
	}
	for i := range old.Fields {
		name := old.Fields[i].Name
		field := now.Field(name)
		if field == nil {
			return fmt.Errorf("%s has no field %s", path, name)
		}
		if err := checkSameMeaning(&old.Fields[i].Type, &field.Type, "its field "+name); err != nil {
			return err
		}
	}
	return nil
}
