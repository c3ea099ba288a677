package admin

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// silence is how long a node may take before it is shown as not answering. It is less than the
	// default failure timeout, after which there would be nothing to show.
	silence = time.Second
	// shownChanges is how many changes of layout come with an overview.
	shownChanges = 12
)

// nodeReport is what a node says of itself.
type nodeReport struct {
	Process adminapi.Process
	Tick    world.Tick
	// Regions are those that have ticked under the node's layout.
	Regions []adminapi.Region
	// Layout counts only if the node is the leader.
	Layout adminapi.Layout
}

func (e *Generation) report(ctx context.Context, _ rpc.None) (nodeReport, error) {
	r, rules := e.Monitor.roster.Load(), e.Engine.Rules()
	report := nodeReport{Process: e.Process(), Tick: e.Engine.Tick()}
	for i, block := range r.blocks {
		if region := r.pulses[i].describe(block, rules.Period, rules.Phases); !block.Vacant() && region.Phases != nil {
			report.Regions = append(report.Regions, region)
		}
	}
	report.Layout, _ = e.tellLayout(ctx, false)
	report.Layout.Changes = report.Layout.Changes[max(len(report.Layout.Changes)-shownChanges, 0):]
	return report, nil
}

// collect asks each node apart, so that one that is silent leaves only a nil.
func (e *Generation) collect(ctx context.Context, nodes []grid.NodeID) []*nodeReport {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	reports := make([]*nodeReport, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		if node == e.Endpoint.Self() {
			own, _ := e.report(ctx, false)
			reports[i] = &own
			continue
		}
		asking.Go(func() {
			if report, err := e.reports.One(ctx, node, false); err == nil {
				reports[i] = &report
				e.addresses.Store(node, report.Process)
			}
		})
	}
	asking.Wait()
	return reports
}

func (e *Generation) totals(ctx context.Context) []adminapi.Space {
	if e.Totals == nil {
		return nil
	}
	return e.Totals(ctx)
}

func (e *Generation) overview(r *http.Request) (adminapi.Overview, error) {
	totals := make(chan []adminapi.Space, 1)
	go func() { totals <- e.totals(r.Context()) }() // so that a silent node is waited for only once
	o, err := e.survey(r)
	o.Spaces = merge(<-totals, true)
	return o, err
}

// survey gives the regions of a new layout a moment for their first tick, so that they do not
// show as empty. It does not wait for a world that is stuck.
func (e *Generation) survey(r *http.Request) (adminapi.Overview, error) {
	for deadline := time.Now().Add(time.Second + e.Engine.Rules().Period); ; {
		layout := e.Engine.Layout()
		o, whole := e.assemble(layout, e.collect(r.Context(), layout.Members()))
		if r.Context().Err() == nil && (whole || time.Now().After(deadline)) {
			return o, nil
		}
		if !wait.Sleep(r.Context(), min(e.Engine.Rules().Period, 50*time.Millisecond)) {
			return o, unavailable(engine.ErrStopped)
		}
	}
}

// assemble also reports whether each node that answered told of all its regions in this layout.
func (e *Generation) assemble(layout grid.Layout, reports []*nodeReport) (o adminapi.Overview, whole bool) {
	rules := e.Engine.Rules()
	o = adminapi.Overview{
		Game: rules.Game, World: e.World, Space: e.space(), Node: e.Endpoint.Name(e.Endpoint.Self()), Tick: e.Engine.Tick(),
		PeriodMs: float64(rules.Period) / 1e6, Halo: rules.Halo(),
		Kinds: []string{}, Layout: filled(adminapi.Layout{Automatic: !e.isInstance() && e.Balancer.Automatic()}),
	}
	for _, kind := range rules.Kinds {
		if o.Kinds = append(o.Kinds, kind.Name); kind == rules.Avatar {
			o.Avatar = kind.Name
		}
	}
	if leader := reports[0]; leader != nil {
		o.Layout = filled(leader.Layout)
	}
	for i, id := range layout.Members() {
		o.Nodes = append(o.Nodes, e.describeNode(id, i == 0, reports[i]))
	}
	whole = true
	for _, block := range layout.Blocks {
		i := slices.Index(layout.Members(), block.Node)
		node, region := &o.Nodes[i], adminapi.Region{ID: block.ID, Rect: block.Rect, Phases: []adminapi.Phase{}}
		if report := reports[i]; report == nil {
			region.Silent = true
		} else if j := slices.IndexFunc(report.Regions, func(r adminapi.Region) bool { return r.ID == block.ID && r.Rect == block.Rect }); j >= 0 {
			region = report.Regions[j]
		} else {
			region.Tick, whole = report.Tick, false
		}
		region.Node, region.Cells, region.CellSize = node.Name, block.Area(), rules.Grid.CellSize
		region.Space, region.Pinned = o.Space, slices.Contains(o.Layout.Pins, block.ID)
		o.Regions = append(o.Regions, region)
		node.Regions, node.Load = node.Regions+1, node.Load+region.Load
		node.Entities, node.Players = node.Entities+region.Entities, node.Players+region.Players
	}
	return o, whole
}

func (e *Generation) describeNode(id grid.NodeID, leader bool, report *nodeReport) adminapi.Node {
	node := adminapi.Node{Name: e.Endpoint.Name(id), Leader: leader, Answering: report != nil}
	if report != nil {
		node.Process, node.Tick = report.Process, report.Tick
	} else if known, ok := e.addresses.Load(id); ok {
		last, _ := known.(adminapi.Process)
		node.Peer, node.Address, node.Admin = last.Peer, last.Address, last.Admin
	}
	return node
}

// nodes counts what each has of every space.
func (e *Generation) nodes(r *http.Request) ([]adminapi.Node, error) {
	o, err := e.survey(r)
	for _, part := range e.totals(r.Context()) {
		i := slices.IndexFunc(o.Nodes, func(n adminapi.Node) bool { return slices.Contains(part.Nodes, n.Name) })
		if i >= 0 && part.Space != e.Engine.Rules().Space.Name {
			n := &o.Nodes[i]
			n.Instances, n.Entities, n.Players, n.Load = n.Instances+part.Instances, n.Entities+part.Entities, n.Players+part.Players, n.Load+part.Load
		}
	}
	return o.Nodes, err
}

func (e *Generation) regions(r *http.Request) ([]adminapi.Region, error) {
	o, err := e.survey(r)
	return o.Regions, err
}
