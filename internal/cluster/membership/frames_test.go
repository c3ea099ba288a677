package membership

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

const testTimeout = 2 * time.Second

// testNode is one node of a world, by default of nodes 1 and 3. It keeps the frames that it sends, by class.
type testNode struct {
	*Node
	Network
	engine *engine.Engine
	sent   [stream.Classes][][]byte
	// onSend and onRPC, if set, are called with each frame's class and each request.
	onSend func(stream.Class)
	onRPC  func(message []byte)
}

func (*testNode) Open(uint64, string) {}

func (n *testNode) Send(_ uint64, class stream.Class, frame []byte) {
	if n.sent[class] = append(n.sent[class], bytes.Clone(frame)); n.onSend != nil {
		n.onSend(class)
	}
}

func (n *testNode) deliver(class stream.Class, to *testNode) {
	frames := n.sent[class]
	n.sent[class] = nil
	for _, frame := range frames {
		to.Receive(frame)
	}
}

func newTestNode(t *testing.T, id grid.NodeID) *testNode {
	return newTestNodeAmong(t, id, []grid.NodeID{1, 3})
}

func newTestNodeAmong(t *testing.T, id grid.NodeID, ids []grid.NodeID) *testNode {
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{ N uint8 }](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{ N uint8 }]{})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	n, members := &testNode{}, make([]Member, len(ids))
	for i := range ids {
		members[i].ID = ids[i]
	}
	n.Node = New(Options{
		Timeout: testTimeout, Network: n, Now: time.Now, Random: func() uint64 { return uint64(id) }, Log: slog.New(slog.DiscardHandler),
	})
	n.adopt(&list{WorldLease: store.WorldLease{Generation: 1}, Members: members, Bootstrappers: ids})
	layout := grid.Layout{Version: 1, Blocks: []grid.Block{{Rect: program.Rules().Grid.Cells, Node: 1}}, Nodes: ids}
	options := engine.Options{Layout: layout, Node: id, Link: n.generation.Load(), CommandQueue: 8}
	options.RPC = func(message []byte) error { n.onRPC(message); return nil }
	n.engine = engine.New(program, options)
	n.generation.Load().open(n.engine)
	return n
}

func TestABusyNodeIsNotTakenForDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, busy := newTestNode(t, 1), newTestNode(t, 3), make(chan struct{})
		defer close(busy)
		// b never finishes reading one large frame, and a never finishes sending the next.
		b.onRPC = func([]byte) { <-busy }
		a.engine.SendBulkRPC(3, []byte("half a world"))
		go a.deliver(stream.Bulk, b)
		synctest.Wait()
		a.onSend = func(class stream.Class) {
			if class == stream.Bulk {
				<-busy
			}
		}
		go a.engine.SendBulkRPC(3, []byte("the other half"))
		synctest.Wait()
		for range 3 * testTimeout / a.Interval() {
			time.Sleep(a.Interval())
			a.Beat()
			b.Beat()
			a.deliver(stream.Control, b)
			b.deliver(stream.Control, a)
			if silent := slices.Concat(a.silent(0), b.silent(0)); len(silent) > 0 {
				t.Fatalf("nodes %v count as silent", silent)
			}
		}
	})
}

func TestTicksOvertakeBulkButBulkDoesNotOvertakeTicks(t *testing.T) {
	for first, want := range map[stream.Class]string{stream.Ticks: "acb", stream.Bulk: "abc"} {
		a, b, got := newTestNode(t, 1), newTestNode(t, 3), ""
		b.onRPC = func(message []byte) { got += string(message) }
		a.engine.SendRPC(3, []byte("a"))
		a.engine.SendBulkRPC(3, []byte("b"))
		a.engine.SendRPC(3, []byte("c"))
		a.Beat()
		for _, class := range []stream.Class{stream.Control, first, stream.Ticks, stream.Bulk} {
			a.deliver(class, b)
		}
		if broken := b.generation.Load().broken.Load(); got != want || broken != nil {
			t.Errorf("with class %d first, the order is %q, want %q; broken: %t", first, got, want, broken != nil)
		}
	}
}

func TestTheLossOfAClassesLastFrameIsNoticed(t *testing.T) {
	for _, class := range []stream.Class{stream.Ticks, stream.Bulk} {
		a, b := newTestNode(t, 1), newTestNode(t, 3)
		a.engine.SendRPC(3, nil)
		a.engine.SendBulkRPC(3, nil)
		a.sent[class] = nil
		a.Beat()
		if a.deliver(class, b); b.generation.Load().broken.Load() == nil {
			t.Errorf("a lost frame of class %d is not noticed", class)
		}
	}
}
