package inbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// storedRecord is a record's row. One that is zero has none. Its times are in nanoseconds since 1970.
type storedRecord struct {
	value
	// At is what its timers count from. Due is that of its row among the timers, and Retry is set if its OnTimer has failed.
	At    int64 `json:"at"`
	Due   int64 `json:"due,omitzero"`
	Retry int64 `json:"retry,omitzero"`
}

// record is one that a step has loaded.
type record struct {
	storedRecord
	address world.Address
	// key is that of its row, which has an earlier name if it was stored under that.
	key   string
	event uint16
	state []byte
	tick  world.Tick
	// stuck is set if this build cannot load it or one of its letters, which later ones must not overtake.
	stuck, changed bool
}

// RecordFault is a failure of a record's code. It belongs to whoever gets it.
type RecordFault struct {
	Record world.Address
	tickio.Fault
}

// retryTimer is how long after a fault a record's timers are tried again.
const retryTimer = time.Minute

func recordKey(name, key string) string { return recordPrefix + name + "/" + key }

func addressOfRecord(key string) (a world.Address) {
	a.Record, a.Key, _ = strings.Cut(strings.TrimPrefix(key, recordPrefix), "/")
	return a
}

// recordKeys returns the kind of a record, its address as the game now has it, and the keys that it may be stored
// under. There are none if the game has no such kind.
func recordKeys(rules *world.Rules, a world.Address) (event int, now world.Address, keys []string) {
	if event = eventNamed(rules, a.Record+patch.RecordSuffix); event < 0 {
		return event, a, nil
	}
	m := rules.Events[event]
	for _, name := range append([]string{m.Name}, m.Was...) {
		keys = append(keys, recordKey(strings.TrimSuffix(name, patch.RecordSuffix), a.Key))
	}
	return event, addressOfRecord(keys[0]), keys
}

// load sets a record's state from the values under its keys.
func (r *record) load(rules *world.Rules, keys []string, values [][]byte) (err error) {
	r.key, r.state = keys[0], rules.Events[r.event].Type.Zero()
	i := slices.IndexFunc(values, func(value []byte) bool { return value != nil })
	if i < 0 {
		return nil
	}
	r.key = keys[i]
	if err = decode(r.key, values[i], &r.storedRecord); err == nil {
		_, r.state, err = r.value.load(rules, nil)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.address, err)
	}
	r.tick = world.Tick(r.At / int64(rules.Period))
	rules.Events[r.event].Type.StartTimers(r.state, r.tick)
	return nil
}

// Record returns the packed state of a record, as a value of the event that it is declared as.
func (m *Mail) Record(ctx context.Context, address world.Address) (event uint16, state []byte, err error) {
	rules := m.Program.Rules()
	kind, address, keys := recordKeys(rules, address)
	if kind < 0 {
		return 0, nil, fmt.Errorf("the game has no record %q: declare it with region.NewRecord", address.Record)
	}
	values, err := m.Rows.ReadRows(ctx, PartitionOf(address), keys...)
	if err != nil {
		return 0, nil, err
	}
	r := record{address: address, event: uint16(kind)}
	err = r.load(rules, keys, values)
	return r.event, r.state, err
}

// record loads one, and runs its timers if they are due. It returns nil if the game has no such kind.
func (s *step) record(address world.Address) *record {
	event, address, keys := recordKeys(s.rules, address)
	if event < 0 || s.records[address] != nil {
		return s.records[address]
	}
	r, values := &record{address: address, event: uint16(event)}, make([][]byte, len(keys))
	s.fetch(keys...)
	for i, key := range keys {
		values[i] = s.get(key)
		s.size += len(values[i])
	}
	s.records[address] = r
	if err := r.load(s.rules, keys, values); err != nil {
		s.Stuck, r.stuck = err, true
		return r
	}
	r.tick = max(r.tick, world.Tick(s.now.UnixNano()/int64(s.rules.Period)), 1)
	if r.Due != 0 && r.Due <= s.now.UnixNano() && s.err == nil {
		r.tick = max(r.tick, world.Tick((r.Due-1)/int64(s.rules.Period))+1) // world.tick may have changed
		if r.Retry, r.changed = 0, true; s.run(r, nil).Fault != nil {
			r.Retry = s.now.Add(retryTimer).UnixNano()
		}
	}
	return r
}

// wake is for a record whose row among the timers has been taken.
func (s *step) wake(key string) {
	address := addressOfRecord(key)
	switch r := s.record(address); {
	case r == nil && slices.Contains(s.rules.DroppedEvents, address.Record+patch.RecordSuffix):
		s.set(key, nil)
	case r == nil || r.stuck: // it is for another build
		s.setDue(s.now.Add(retryTimer).UnixNano(), key)
	}
}

// runLetter reports false if the letter must stay, for a build that can load it and its record.
func (s *step) runLetter(l *letter) bool {
	e, err := l.load(s.rules)
	r := s.record(l.To)
	if err != nil {
		s.Stuck = err
	}
	switch {
	case r != nil && (r.stuck || err != nil):
		r.stuck = true
		return false
	case err != nil || s.err != nil:
		return false
	case e == nil:
	case r == nil:
		s.send(l.back(fmt.Sprintf("the game has no record %q: check its name", l.To.Record)))
	default:
		s.rules.Events[e.Type].Type.StartTimers(e.Payload, r.tick)
		if out := s.run(r, e); out.Fault != nil {
			s.send(l.back(world.CommandFaulted))
		} else if out.State == nil {
			s.send(l.back(fmt.Sprintf("the record %q has no handler for this command: send it to another", r.address.Record)))
		}
	}
	return true
}

func (s *step) run(r *record, e *world.Event) tickio.RecordOutput {
	s.Runs++
	out := s.runCode(tickio.RecordInput{Address: r.address, Type: r.event, State: r.state, Tick: r.tick, Letter: e, Salt: uint32(s.number() * 0x9e3779b1)})
	if out.Fault != nil {
		s.Faults = append(s.Faults, RecordFault{r.address, *out.Fault})
	}
	if out.State != nil && !bytes.Equal(out.State, r.state) {
		r.state, r.changed = out.State, true
	}
	for i := range out.Letters {
		s.send(letterOf(s.rules, &out.Letters[i]))
	}
	s.Tells = append(s.Tells, out.Tells...)
	return out
}

// hungCode remembers the code that has not returned, since each run of it may take a core for as long as the process lasts.
type hungCode struct {
	mu sync.Mutex
	// records has, for each handler, those that it has hung on.
	records map[[2]int][]world.Address
}

// maxHangs is after how many records a handler is run for no other.
const maxHangs = 3

func handlerOf(in tickio.RecordInput) [2]int {
	if in.Letter == nil {
		return [2]int{int(in.Type), -1}
	}
	return [2]int{int(in.Type), int(in.Letter.Type)}
}

func (h *hungCode) has(in tickio.RecordInput) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	records := h.records[handlerOf(in)]
	return len(records) >= maxHangs || slices.Contains(records, in.Address)
}

func (h *hungCode) add(in tickio.RecordInput) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.records == nil {
		h.records = map[[2]int][]world.Address{}
	}
	h.records[handlerOf(in)] = append(h.records[handlerOf(in)], in.Address)
}

// runCode makes code that does not return a fault.
func (s *step) runCode(in tickio.RecordInput) tickio.RecordOutput {
	m := s.mail
	if s.runner == nil {
		if s.runner, _ = m.runners.Get().(tickio.RecordRunner); s.runner == nil {
			s.runner = m.Program.NewRecordRunner()
		}
	}
	if m.Patience == 0 {
		return s.runner.Run(in)
	}
	if !m.hung.has(in) {
		done, runner := make(chan tickio.RecordOutput, 1), s.runner
		go func() { done <- runner.Run(in) }()
		select {
		case out := <-done:
			return out
		case <-time.After(m.Patience):
		}
		runner.Activity().Interrupt()
		m.hung.add(in)
		s.runner = nil
	}
	return tickio.RecordOutput{Fault: &tickio.Fault{
		Kind: in.Address.Record, Tick: in.Tick, Phase: tickio.EventHandler.Name(s.rules),
		Cause: fmt.Sprintf("the code did not return within %v, and is skipped until this node restarts", m.Patience),
	}}
}

// storeRecords writes each record once, however many letters it has had.
func (s *step) storeRecords() {
	byKey := func(a, b *record) int { return strings.Compare(a.key, b.key) }
	for _, r := range slices.SortedFunc(maps.Values(s.records), byKey) {
		if !r.changed {
			continue
		}
		t, key := s.rules.Events[r.event].Type, recordKey(r.address.Record, r.address.Key)
		if s.set(r.key, nil); r.Due != 0 {
			s.set(dueKey(r.Due, r.key), nil)
		}
		if bytes.Equal(r.state, t.Zero()) {
			continue
		}
		next := storedRecord{valueOf(s.rules, r.event, r.state, r.tick), int64(r.tick) * int64(s.rules.Period), r.Retry, r.Retry}
		t.Leaves(r.state, func(leaf *schema.Type, value []byte) {
			if leaf.Base == schema.Timer && leaf.Uint(value) > uint64(r.tick) {
				due := int64(min(leaf.Uint(value), uint64(math.MaxInt64/s.rules.Period))) * int64(s.rules.Period)
				next.Due = min(cmp.Or(next.Due, due), due)
			}
		})
		if s.set(key, encode(next)); next.Due != 0 {
			s.setDue(next.Due, key)
		}
	}
}
