package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

var must = testkit.Must

func noProgress(int, int) {}

// memory is a Source and a Target.
type memory struct {
	store.Checkpoints
	manifest                    checkpoint.Manifest
	chunks, characters, entries map[string][]byte
	rows                        [store.Partitions][]store.Row
	doubt                       error
}

func newMemory() *memory {
	return &memory{chunks: map[string][]byte{}, characters: map[string][]byte{}, entries: map[string][]byte{}}
}

func (m *memory) Checkpoint() checkpoint.Manifest { return m.manifest }
func (m *memory) ReleaseChunks()                  {}
func (m *memory) Confirm(context.Context) error   { return m.doubt }

func (m *memory) ReadChunk(_ context.Context, name string) ([]byte, error) {
	return m.chunks[name], nil
}

func (m *memory) PutChunk(_ context.Context, name string, data []byte) error {
	return put(m.chunks, store.Entry{Key: name, Value: data})
}

func (m *memory) PutCharacters(_ context.Context, all []store.Entry) error {
	return put(m.characters, all...)
}

func (m *memory) PutEntries(_ context.Context, all []store.Entry) error {
	return put(m.entries, all...)
}

func (m *memory) PutRows(_ context.Context, p store.Partition, rows []store.Row) error {
	for _, row := range rows {
		m.rows[p] = append(m.rows[p], store.Row{Key: row.Key, Value: bytes.Clone(row.Value)})
	}
	return nil
}

func (m *memory) EachRow(_ context.Context, visit func(store.Partition, []store.Row) error) (err error) {
	for p := range store.Partition(store.Partitions) {
		err = errors.Join(err, visit(p, m.rows[p]))
	}
	return err
}

func (m *memory) Elsewhere() map[string]bool { return nil }

func put(table map[string][]byte, entries ...store.Entry) error {
	for _, e := range entries {
		table[e.Key] = bytes.Clone(e.Value)
	}
	return nil
}

func (m *memory) EachName(_ context.Context, visit func([]string) error) error {
	return visit(append(slices.Sorted(maps.Keys(m.characters)), "never saved"))
}

func (m *memory) ReadCharacters(_ context.Context, names []string) (records [][]byte, err error) {
	for _, name := range names {
		records = append(records, m.characters[name])
	}
	return records, nil
}

func (m *memory) EachEntry(_ context.Context, visit func([]store.Entry) error) error {
	var entries []store.Entry
	for key, value := range m.entries {
		entries = append(entries, store.Entry{Key: key, Value: value})
	}
	return visit(entries)
}

// town has that many stored characters, a damaged one, and one who is only in the checkpoint.
func town(t *testing.T, characters int) *memory {
	program, err := tickio.Compile("town", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		return nil
	})
	must(t, err)
	m, rest := newMemory(), &checkpoint.Checkpoint{State: &tickio.State{Tick: 7}, Names: map[world.ID]string{1: "p0", 2: "newcomer"}}
	share, err := checkpoint.NewWriter(program.Rules(), m, store.WorldLease{}, 0).Write(t.Context(), nil, rest)
	must(t, err)
	m.manifest = checkpoint.Manifest{Mark: checkpoint.Mark{Tick: 7}, Nodes: [][]checkpoint.Part{share.Parts}}
	m.characters["damaged"] = []byte{}
	for i := range characters {
		name := fmt.Sprint("p", i)
		m.characters[name], m.entries["account:"+name] = []byte("the record of "+name), []byte(name)
		p := store.PartitionOf(name)
		m.rows[p] = append(m.rows[p], store.Row{Key: "ban:" + name, Value: []byte(name)})
	}
	return m
}

func TestBackupHasEveryRecord(t *testing.T) {
	const characters = 2*batchSize + 1
	from, to, file := town(t, characters), newMemory(), new(bytes.Buffer)
	written, err := Write(t.Context(), file, Header{World: "avalon"}, from)
	must(t, err)
	header, read, err := Copy(t.Context(), to, file, noProgress)
	if must(t, err); read != written || read != (Summary{Tick: 7, Characters: characters + 2, Damaged: 1}) || header.World != "avalon" {
		t.Errorf("wrote %+v, and read %+v of %q", written, read, header.World)
	}
	if !maps.EqualFunc(from.chunks, to.chunks, bytes.Equal) || !maps.EqualFunc(from.characters, to.characters, bytes.Equal) ||
		!maps.EqualFunc(from.entries, to.entries, bytes.Equal) || !reflect.DeepEqual(from.rows, to.rows) {
		t.Error("the records differ")
	}
}

func TestAnyCutAndAnyChangedByteIsRefused(t *testing.T) {
	var file bytes.Buffer
	_, err := Write(t.Context(), &file, Header{}, town(t, 3))
	must(t, err)
	whole := file.Bytes()
	for i := range whole {
		changed := bytes.Clone(whole)
		changed[i] ^= 1 << (i % 8)
		for what, data := range map[string][]byte{"cut": whole[:i], "changed": changed, "longer": append(bytes.Clone(whole), whole[i])} {
			if _, _, err := Check(bytes.NewReader(data), noProgress); !errors.Is(err, ErrNotWhole) && !errors.As(err, new(Failure)) {
				t.Fatalf("%s at byte %d, it gave %v", what, i, err)
			}
		}
	}
}

func TestBackupThatItsServerCannotVouchForIsNotWhole(t *testing.T) {
	from, file := town(t, 3), new(bytes.Buffer)
	from.doubt = errors.New("a node has joined")
	_, err := Write(t.Context(), file, Header{}, from)
	if _, _, told := Check(file, noProgress); !errors.Is(err, from.doubt) || !errors.Is(told, Failure(from.doubt.Error())) {
		t.Errorf("the server got %v, and the client %v", err, told)
	}
}
