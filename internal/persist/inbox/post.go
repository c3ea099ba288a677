package inbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Posting is a letter on its way to a partition. Nobody writes it, so any goroutine may keep it.
type Posting struct {
	Partition store.Partition
	// source names a sequence of letters, in which serial grows. Without one, a repeat does no harm.
	source string
	serial world.MailSerial
	// instance is the source's space, if that can end.
	instance world.Address
	letter   []byte
}

// PostingsOf converts some of the outgoing mail that a space holds, which it sorts, and returns the last serial among
// that. salt tells a tick from the same tick of another history.
func PostingsOf(rules *world.Rules, outgoing []world.Event, salt func(world.Tick) string) (postings []Posting, last world.MailSerial) {
	slices.SortFunc(outgoing, func(a, b world.Event) int {
		return cmp.Or(cmp.Compare(a.Sent, b.Sent), cmp.Compare(a.MailSerial().Index, b.MailSerial().Index))
	})
	space, size := rules.Address(), 0
	for i := 0; i < len(outgoing) && i < 16*page && size < 4*pageBytes; i++ {
		e := &outgoing[i]
		l := letterOf(rules, e)
		posting := Posting{Partition: PartitionOf(l.To), source: numbered(salt(e.Sent)+":", space.Life) + space.Space, serial: e.MailSerial(), letter: encode(l)}
		if rules.Space.Instance != "" {
			posting.instance = space
		}
		postings, last, size = append(postings, posting), posting.serial, size+len(posting.letter)
	}
	return postings, last
}

// Erasure returns the order to forget a player for good: their mail goes back to its senders from then on.
func Erasure(player world.ID) Posting {
	to := world.Address{ID: player}
	return Posting{Partition: PartitionOf(to), letter: encode(letter{To: to, News: erased})}
}

// ByPartition groups postings, and keeps their order within each group.
func ByPartition(postings []Posting) (groups [][]Posting) {
	var all [store.Partitions][]Posting
	for _, posting := range postings {
		all[posting.Partition] = append(all[posting.Partition], posting)
	}
	return slices.DeleteFunc(all[:], func(group []Posting) bool { return group == nil })
}

// mark is how far a partition has the letters of one source.
type mark struct {
	Serial   world.MailSerial `json:"serial"`
	Instance world.Address    `json:"instance,omitzero"`
	// Gone is set once the instance is known to have ended.
	Gone bool `json:"gone,omitzero"`
}

// markLife is how long a mark outlasts its instance at least. Until then a process that was frozen can still repeat a letter.
const markLife = 12 * time.Hour

// raceTries is how often a change is tried at once that has lost a race with another process.
const raceTries = 8

// Post appends letters of one partition, and leaves out those that it has had. It must be given each source's in
// order, from the first that it may lack.
func (m *Mail) Post(ctx context.Context, now time.Time, postings []Posting) (err error) {
	for range raceTries {
		if err = m.post(ctx, now, postings); !errors.Is(err, ErrBusy) {
			break
		}
	}
	return err
}

func (m *Mail) post(ctx context.Context, now time.Time, postings []Posting) error {
	keys, index := []string{postedKey}, map[string]int{}
	for _, posting := range postings {
		if posting.source != "" && index[posting.source] == 0 {
			index[posting.source], keys = len(keys), append(keys, markPrefix+posting.source)
		}
	}
	u, values, err := begin(ctx, m.Rows, postings[0].Partition, now, keys...)
	if err != nil {
		return err
	}
	var last uint64
	marks, moved := make([]mark, len(keys)), make([]bool, len(keys))
	err = decode(postedKey, values[0], &last)
	for i := 1; i < len(keys); i++ {
		err = errors.Join(err, decode(keys[i], values[i], &marks[i]))
	}
	if err != nil {
		return err
	}
	for _, posting := range postings {
		if i := index[posting.source]; i == 0 || posting.serial.After(marks[i].Serial) {
			marks[i].Serial, marks[i].Instance, moved[i], last = posting.serial, posting.instance, true, last+1
			u.put(numbered(newPrefix, last), posting.letter)
		}
	}
	for i := 1; i < len(keys); i++ {
		if moved[i] {
			u.put(keys[i], encode(marks[i]))
		}
		if moved[i] && values[i] == nil && marks[i].Instance.Space != "" {
			u.put(dueKey(now.Add(markLife).UnixNano(), keys[i]), present)
		}
	}
	if slices.Contains(moved, true) {
		u.put(postedKey, encode(last))
	}
	return u.commit(ctx)
}

// Mark names the mark that an instance has in a partition. It is a plain value.
type Mark struct {
	Instance world.Address
	key      string
}

// Expire has a mark deleted in due course, since its instance is gone for good.
func (m *Mail) Expire(ctx context.Context, p store.Partition, now time.Time, which Mark) error {
	u, values, err := begin(ctx, m.Rows, p, now, which.key)
	if err != nil || values[0] == nil {
		return err
	}
	var old mark
	if err := decode(which.key, values[0], &old); err != nil {
		return err
	}
	old.Gone = true
	u.put(which.key, encode(old))
	return u.commit(ctx)
}
