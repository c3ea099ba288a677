package replay

import (
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/world"
)

// subject works out which entity Options.Entity means. A player's name can look like an id.
type subject struct {
	name string
	// id is the name read as an id, and avatar that of the player who has the name. Either may be zero.
	id, avatar world.ID
	// exact is set once a player has joined with the name in this very spelling.
	exact bool
}

// newSubject starts from the id that a name has as a rule, since only joins have names in a recording.
func newSubject(idOrName string) *subject {
	s := &subject{name: idOrName}
	if idOrName != "" {
		s.avatar = ident.OfPlayer(norm.NFC.String(idOrName))
		_ = s.id.UnmarshalText([]byte(idOrName)) // which leaves it zero if that is no id
	}
	return s
}

func (s *subject) learn(tick *journal.Tick) {
	for _, join := range tick.Joins {
		switch id := join.Row.Head().ID; {
		case join.Name == "" || s.exact:
		case norm.NFC.String(join.Name) == norm.NFC.String(s.name):
			s.avatar, s.exact = id, join.Name == s.name
		case id == s.avatar: // another name has the same hash, and had it first
			s.avatar = 0
		}
	}
}

// learnBefore reads the joins that a replay from a later checkpoint passes over. Damage there is
// no reason not to replay the rest.
func (s *subject) learnBefore(file *recording.File, rules *world.Rules, first world.Tick) {
	for cursor := file.Seek(rules, file.First); s.name != "" && !s.exact; {
		tick, err := cursor.Next()
		if err != nil || tick.Number >= first {
			return
		}
		s.learn(tick)
	}
}

func (s *subject) ids() []world.ID {
	return slices.DeleteFunc([]world.ID{s.id, s.avatar}, func(id world.ID) bool { return id == 0 })
}
