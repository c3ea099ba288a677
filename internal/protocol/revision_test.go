package protocol_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// revision has the vectors of what revision 1 adds.
type revision struct {
	FirstWelcome message   `json:"first_welcome"`
	Taken        []message `json:"taken"`
	Hello        message   `json:"hello"`
	NextWelcome  message   `json:"next_welcome"`
	Unsent       struct {
		Name string `json:"name"`
		Hash uint32 `json:"hash"`
	} `json:"unsent"`
}

// The bytes of these do not come from the encoder.
var takenVectors = []struct {
	hex, means string
	taken      protocol.Taken
}{
	{"0905", `{"count":5}`, protocol.Taken{Count: 5}},
	{"09ac02ae02", `{"count":300,"read":302}`, protocol.Taken{Count: 300, Read: 302, Final: true}},
}

func revisionOf(t *testing.T, plain []byte) (v revision) {
	welcome, err := protocol.ReadWelcome(plain)
	must(t, err)
	join := func(head []byte, description string, tail []byte) message {
		return messageOf(append(append(head, description...), tail...))
	}
	_, hash := welcome.World.Encoded()
	v.FirstWelcome, v.NextWelcome = join(welcome.Parts("")), join(welcome.Parts(hash))
	v.Hello = messageOf((&protocol.Hello{Version: protocol.Version, Resume: welcome.ResumeToken, Revision: 1, WorldSHA256: hash}).Message())
	for _, c := range takenVectors {
		m := messageOf(unhex(t, c.hex))
		m.Means = []byte(c.means)
		v.Taken = append(v.Taken, m)
	}
	v.Unsent.Name, v.Unsent.Hash = "Trésor", protocol.NameHash("Trésor")
	return v
}

func TestCountsOfInputsHaveTheirVectorsBytes(t *testing.T) {
	for _, c := range takenVectors {
		read, err := protocol.ReadTaken(unhex(t, c.hex)[1:])
		if must(t, err); read != c.taken || messageOf(c.taken.Message()).Hex != c.hex {
			t.Errorf("%s was read as %+v, and is written as %x", c.hex, read, c.taken.Message())
		}
	}
}

func TestAWelcomeWithoutItsWorldNeedsTheOneBefore(t *testing.T) {
	v, _ := load(t)
	first, err := protocol.ReadWelcome(unhex(t, v.Revision.FirstWelcome.Hex))
	must(t, err)
	next, err := protocol.ReadWelcomeAfter(unhex(t, v.Revision.NextWelcome.Hex), first)
	if must(t, err); next.World != first.World || next.Revision != 1 {
		t.Errorf("got %+v", next)
	}
	first.WorldSHA256 = "that of another build"
	if _, err := protocol.ReadWelcomeAfter(unhex(t, v.Revision.NextWelcome.Hex), first); err == nil {
		t.Error("the description of another build was kept")
	}
}
