package inbox

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Outcome is what a step leaves for its caller, who owns it.
type Outcome struct {
	// Safe is the last number that a step has given out and that no crash can undo.
	Safe uint64
	// More is set if another step has work, and Out if Outgoing has. Spaces have letters in their queues.
	More, Out bool
	Spaces    []world.Address
	// Due is when the next timer is, if there is one.
	Due time.Time
	// Marks are to be given to Expire if their instances are gone.
	Marks  []Mark
	Tells  []tickio.RecordTell
	Faults []RecordFault
	// Letters and Runs count those that it has taken, and the runs of records' code.
	Letters, Runs int
	// Stuck says why some letters or records stay as they are, since this build cannot load them.
	Stuck error
}

// step is one change of a partition. Only steps write its players' and records' rows, and each pins stepKey.
type step struct {
	Outcome
	*update
	ctx   context.Context //nolint:containedctx // it lasts for one call
	mail  *Mail
	rules *world.Rules
	now   time.Time
	began time.Time
	// read has the rows as the store has them, and changed as they are to be.
	read, changed map[string][]byte
	size          int
	records       map[world.Address]*record
	runner        tickio.RecordRunner
	// err is the first failure of the store. The step goes on without effect.
	err error
}

// present is the value of a row whose key says all.
var present = []byte("1")

func dueKey(at int64, key string) string { return numbered(duePrefix, uint64(at)) + key }

func readDueKey(due string) (at time.Time, key string) {
	end := min(len(duePrefix)+numberLength, len(due))
	return time.Unix(0, int64(numberOf(due[:end]))), due[end:]
}

// Look returns what a partition needs, at the cost of one read if that is nothing. It sets More, Out, Spaces and Due.
func (m *Mail) Look(ctx context.Context, p store.Partition, now time.Time) (o Outcome, err error) {
	for after := ""; ; {
		rows, err := m.Rows.ScanRows(ctx, p, workPrefix, after, 1)
		if err != nil || len(rows) == 0 {
			return o, err
		}
		key := rows[0].Key
		switch {
		case strings.HasPrefix(key, duePrefix):
			o.Due, _ = readDueKey(key)
			o.More = o.More || !o.Due.After(now)
			return o, nil
		case strings.HasPrefix(key, newPrefix):
			o.More = true
		case strings.HasPrefix(key, outPrefix):
			o.Out = true
		case len(key) > len(queuePrefix)+2*numberLength:
			name := len(queuePrefix) + numberLength
			o.Spaces = append(o.Spaces, world.Address{Space: key[name : len(key)-numberLength-1], Life: numberOf(key[:name])})
		}
		after = max(key, key[:max(len(key)-numberLength, 0)]+"g") // past every number
	}
}

// Step takes some of a partition's letters and timers. The letters that are queued for spaces which are gone for good
// go back.
func (m *Mail) Step(ctx context.Context, p store.Partition, now time.Time, gone []world.Address) (Outcome, error) {
	u, values, err := begin(ctx, m.Rows, p, now, stepKey)
	if err != nil {
		return Outcome{}, err
	}
	s := &step{
		update: u, ctx: ctx, mail: m, rules: m.Program.Rules(), now: now, began: time.Now(),
		read: map[string][]byte{}, changed: map[string][]byte{}, records: map[world.Address]*record{},
	}
	s.fail(decode(stepKey, values[0], &s.Safe))
	for _, space := range gone {
		s.takeBack(space)
	}
	s.takeDue()
	s.takeNew()
	s.storeRecords()
	if s.runner != nil {
		m.runners.Put(s.runner)
	}
	if s.err != nil {
		return Outcome{}, s.err
	}
	if len(s.changed) > 0 {
		s.changed[stepKey] = encode(s.number())
	}
	for _, key := range slices.Sorted(maps.Keys(s.changed)) {
		u.put(key, s.changed[key])
	}
	if err := u.commit(ctx); err != nil {
		return Outcome{}, err
	}
	return s.Outcome, nil
}

func (s *step) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// longestStep is after how much real time a step takes on no more, so that slow code cannot keep it from ever committing.
const longestStep = 250 * time.Millisecond

// full reports that the rest is for the next step.
func (s *step) full() bool {
	full := s.err != nil || len(s.changed) >= 4*page || s.size >= 4*pageBytes ||
		s.mail.Patience > 0 && s.Runs > 0 && time.Since(s.began) > longestStep
	s.More = s.More || full
	return full
}

func (s *step) number() uint64 {
	s.Safe++
	return s.Safe
}

// fetch reads rows together that would otherwise be read one by one.
func (s *step) fetch(keys ...string) {
	keys = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) bool { _, has := s.read[key]; return has })
	if len(keys) == 0 || s.err != nil {
		return
	}
	values, err := s.rows.ReadRows(s.ctx, s.partition, keys...)
	s.fail(err)
	for i, value := range values {
		s.read[keys[i]] = value
	}
}

func (s *step) get(key string) []byte {
	if value, has := s.changed[key]; has {
		return value
	}
	s.fetch(key)
	return s.read[key]
}

func (s *step) set(key string, value []byte) { s.changed[key], s.size = value, s.size+len(value) }

// scan returns the first rows with a prefix as the step has left them, and whether those are all.
func (s *step) scan(prefix string) (rows []store.Row, all bool) {
	all = true
	s.fail(each(s.ctx, s.rows, s.partition, prefix, func(row store.Row) (bool, error) {
		if _, changed := s.changed[row.Key]; !changed {
			rows = append(rows, row)
		}
		all = len(rows) < page
		return all, nil
	}))
	stored := len(rows)
	for key, value := range s.changed {
		if value != nil && strings.HasPrefix(key, prefix) && (all || key < rows[stored-1].Key) {
			rows = append(rows, store.Row{Key: key, Value: value})
		}
	}
	slices.SortFunc(rows, func(a, b store.Row) int { return strings.Compare(a.Key, b.Key) })
	return rows, all
}

// open reads a letter. One that is damaged is set aside, so that it holds up no other.
func (s *step) open(row store.Row) (l letter, ok bool) {
	if err := decode(row.Key, row.Value, &l); err != nil {
		s.Stuck = err
		s.set(row.Key, nil)
		s.set(damagedPrefix+row.Key, row.Value)
		return l, false
	}
	return l, true
}

// send queues a letter that the step has made.
func (s *step) send(l letter) {
	if l.To.Space != "" {
		s.enqueue(l.To.InSpace(), l)
		return
	}
	s.set(numbered(outPrefix, s.number()), encode(l))
	s.Out = true
}

func (s *step) enqueue(space world.Address, l letter) {
	if s.set(numbered(queueOf(space), s.number()), encode(l)); !slices.Contains(s.Spaces, space) {
		s.Spaces = append(s.Spaces, space)
	}
}

// takeNew passes over the letters that must stay, however many they are.
func (s *step) takeNew() {
	for after := ""; !s.full(); {
		rows, err := s.rows.ScanRows(s.ctx, s.partition, newPrefix, after, page)
		if s.fail(err); len(rows) == 0 {
			return
		}
		// A letter whose posting has failed may be seen before it is safe.
		s.expect = append(s.expect, rows[len(rows)-1])
		letters, players := make([]*letter, len(rows)), []string(nil)
		for i, row := range rows {
			if l, ok := s.open(row); ok {
				if letters[i] = &l; l.To.IsPlayer() {
					players = append(players, playerKey(l.To.ID))
				}
			}
		}
		s.fetch(players...)
		for i, l := range letters {
			if s.full() || l != nil && !s.take(rows[i].Key, l) {
				return
			}
		}
		if after = rows[len(rows)-1].Key; len(rows) < page {
			return
		}
	}
}

// take routes a letter. It reports false if no later one may be taken in this step.
func (s *step) take(key string, l *letter) bool {
	switch {
	case l.To.Record != "":
		if !s.runLetter(l) {
			return true
		}
	case !l.To.IsPlayer():
		s.send(*l)
	case !s.routeToPlayer(l):
		s.set(key, encode(letter{To: l.To, News: unfinished}))
		s.More = true
		return false
	}
	s.set(key, nil)
	s.Letters++
	return true
}

func (s *step) takeDue() {
	rows, err := s.rows.ScanRows(s.ctx, s.partition, duePrefix, "", page)
	s.fail(err)
	for _, row := range rows {
		at, key := readDueKey(row.Key)
		if at.After(s.now) {
			s.dueAt(at)
			return
		} else if s.full() {
			return
		}
		if s.set(row.Key, nil); strings.HasPrefix(key, markPrefix) {
			s.checkMark(key)
		} else {
			s.wake(key)
		}
	}
	s.More = s.More || len(rows) == page
}

func (s *step) dueAt(at time.Time) {
	if s.Due.IsZero() || at.Before(s.Due) {
		s.Due = at
	}
}

func (s *step) setDue(at int64, key string) {
	s.set(dueKey(at, key), present)
	s.dueAt(time.Unix(0, at))
}

func (s *step) checkMark(key string) {
	var m mark
	if data := s.get(key); data == nil || decode(key, data, &m) != nil || m.Gone {
		s.set(key, nil)
		return
	}
	s.setDue(s.now.Add(markLife).UnixNano(), key)
	s.Marks = append(s.Marks, Mark{m.Instance, key})
}

// takeBack treats the letters for a space as that would if it were empty.
func (s *step) takeBack(space world.Address) {
	rows, all := s.scan(queueOf(space))
	for _, row := range rows {
		l, ok := s.open(row)
		switch s.set(row.Key, nil); {
		case !ok:
		case l.To.IsPlayer():
			l.Space, l.Tick = space, ^world.Tick(0)
			s.send(l)
		default:
			s.send(l.back("the space is gone"))
		}
	}
	if !all && !slices.Contains(s.Spaces, space) {
		s.Spaces = append(s.Spaces, space)
	}
}
