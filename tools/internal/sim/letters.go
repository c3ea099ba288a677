package sim

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/worldmesh/worldmesh/internal/world"
)

// The first byte of a letter between meshes. A server's questions block, so the simulator has its
// own, which take the same way through the links and name what is to happen on arrival.
const (
	deskLetter = iota
	ownLetter
)

// write has a node run something once it has read all that this one has sent it so far.
func (t *part) write(to *part, then func()) {
	if to == t {
		then()
		return
	}
	if t.current() {
		e := t.era
		e.written++
		e.letters[e.written] = then
		t.mesh.Mail(to.mesh.Node(), binary.AppendUvarint([]byte{ownLetter}, e.written))
	}
}

// read is the mesh's Letter hook. It runs under the link's locks, so it leaves the work for later.
func (t *part) read(letter []byte) error {
	if len(letter) == 0 {
		return errors.New("a letter is empty")
	} else if letter[0] == deskLetter {
		return t.desk.Receive(letter[1:])
	}
	serial, _ := binary.Uvarint(letter[1:])
	if then := t.era.letters[serial]; then != nil {
		delete(t.era.letters, serial)
		t.fleet.opened = append(t.fleet.opened, then)
	}
	return nil
}

// actOnLetters runs what the letters that have been read call for.
func (f *fleet) actOnLetters() {
	for len(f.opened) > 0 {
		then := f.opened[0]
		f.opened = f.opened[1:]
		then()
	}
}

// ask runs there on another node, and then here on this one: at once, if the links can be settled.
func (t *part) ask(other *part, there, here func()) {
	t.write(other, func() {
		there()
		other.write(t, here)
		t.hear(other)
	})
	other.hear(t)
	t.fleet.actOnLetters()
}

// askAll runs then once every node of the layout has answered a question.
func (t *part) askAll(then func()) {
	nodes := t.mesh.Layout().Members()
	open := len(nodes)
	for _, node := range nodes {
		if other := t.era.parts[node]; other != nil {
			t.ask(other, func() {}, func() {
				if open--; open == 0 {
					then()
				}
			})
		}
	}
}

// hear settles the link from another node: this one reads all that it has sent. It reports whether
// no fault was in the way.
func (t *part) hear(from *part) bool {
	return from == t || t.current() && from.current() && t.catchUp() && t.cableFrom(from).hurry(math.MaxUint64)
}

// hearAll settles the links from all nodes, as far as they were written before a tick was finished.
func (t *part) hearAll(before world.Tick) (all bool) {
	if all = true; before <= t.heard {
		return true
	}
	for _, from := range t.era.order {
		if from != t && from.current() && !t.cableFrom(from).hurry(uint64(before)) {
			all = false
		}
	}
	return all
}

func (t *part) cableFrom(from *part) *cable { return from.machine.cables[t.machine.index] }

// catchUp puts in force a layout that another node has, since nothing that that sends can be read before.
func (t *part) catchUp() bool {
	behind := func() bool { return t.mesh.Layout().Version < t.era.version }
	if behind() && t.current() && t.running() {
		t.hearAll(math.MaxUint64)
		t.rearrange()
	}
	return !behind()
}
