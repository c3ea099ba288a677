package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Running is a space, or a part of one, that ticks on this node. Any goroutine may use it.
type Running struct {
	Engine  *engine.Engine
	Monitor *Monitor
}

// SpacesOptions are all required, and the functions are called concurrently.
type SpacesOptions struct {
	Rules *world.Rules
	Peers Peers
	// Running returns all that ticks on this node. Generation returns nil for a space that does not.
	Running    func() []Running
	Generation func(world.SpaceID) *Generation
	// Stored returns the spaces that exist, whether or not they tick. It may leave out the main one.
	Stored func(context.Context) ([]world.SpaceID, error)
	// Locate returns the node of an instance, or ErrNoInstance.
	Locate func(context.Context, world.SpaceID) (grid.NodeID, error)
}

// ErrNoInstance is what SpacesOptions.Locate says of one that does not exist.
var ErrNoInstance = errors.New("there is no such instance")

// Spaces answers for every space of the cluster. Every node has a part of each map, and passes a request about an
// instance on to the node that runs it. It keeps nothing for an instance. Any goroutine may use it.
type Spaces struct {
	SpacesOptions
	relay relay
}

// These paths are only between nodes.
const (
	partsPath  = "/parts"
	totalsPath = "/totals"
	onlinePath = "/online"
)

// NewSpaces must be called before the node starts.
func NewSpaces(options SpacesOptions) *Spaces {
	s, here := &Spaces{SpacesOptions: options}, http.NewServeMux()
	here.Handle(partsPath, answer(func(*http.Request) ([]adminapi.Space, error) { return s.partsHere(), nil }))
	here.Handle(totalsPath, answer(func(*http.Request) ([]adminapi.Space, error) { return merge(s.partsHere(), true), nil }))
	here.Handle(onlinePath, answer(s.onlineHere))
	here.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) { s.serveHere(w, r, spaceIn(r)) })
	s.relay.listen(options.Peers, here)
	return s
}

func (s *Spaces) several() bool { return len(s.Rules.Spaces) > 1 }

func spaceIn(r *http.Request) world.SpaceID {
	return world.ParseSpaceID(r.URL.Query().Get(adminapi.SpaceParameter))
}

// targetIn returns a request's path and query, about one space.
func targetIn(r *http.Request, id world.SpaceID) string {
	query := r.URL.Query()
	query.Set(adminapi.SpaceParameter, id.String())
	return (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String()
}

// ServeHTTP serves the routes that are about regions and entities. It has no guard of its own.
func (s *Spaces) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case r.URL.Query().Has(adminapi.SpaceParameter):
		s.serveIn(w, r, spaceIn(r))
	case s.several() && path == adminapi.PathAudit:
		answer(s.auditAll)(w, r)
	case s.several() && path == adminapi.PathEntities:
		answer(s.listAll)(w, r)
	case s.several() && path == adminapi.PathEntity:
		answer(s.findAnywhere)(w, r)
	default:
		s.serveHere(w, r, world.Main)
	}
}

func (s *Spaces) serveIn(w http.ResponseWriter, r *http.Request, id world.SpaceID) {
	switch err := s.Rules.CheckSpace(id); {
	case err != nil:
		fail(w, refuse(http.StatusNotFound, `there is no space %.200q, since %v; "spaces" lists them, an instance as NAME/KEY`, id, err))
	case id.Instance == "":
		s.serveHere(w, r, id)
	case r.Method != http.MethodGet || r.URL.Path == adminapi.PathFollow:
		fail(w, refuse(http.StatusBadRequest, "an instance is one region, so it has no layout to change and no handoffs; name a map"))
	default:
		answer(func(*http.Request) (any, error) {
			node, err := s.nodeOf(r.Context(), id)
			if err != nil {
				return nil, err
			}
			return s.relay.get(r.Context(), node, targetIn(r, id))
		})(w, r)
	}
}

func (s *Spaces) nodeOf(ctx context.Context, id world.SpaceID) (grid.NodeID, error) {
	if id.Instance == "" {
		return s.Peers.Self(), nil
	}
	node, err := s.Locate(ctx, id)
	if errors.Is(err, ErrNoInstance) {
		return 0, refuse(http.StatusNotFound, `the instance %q does not exist, or has been removed; "spaces" lists those that do`, id)
	}
	return node, unavailable(err)
}

func (s *Spaces) serveHere(w http.ResponseWriter, r *http.Request, id world.SpaceID) {
	generation := s.Generation(id)
	switch {
	case generation != nil:
		r, query := r.Clone(r.Context()), r.URL.Query()
		query.Del(adminapi.SpaceParameter)
		r.URL.RawQuery = query.Encode()
		generation.ServeHTTP(w, r)
	case id == world.Main:
		fail(w, errBetweenGenerations)
	default:
		fail(w, refuse(http.StatusServiceUnavailable, "the space %q is starting, moving or recovering; try again in a moment", id))
	}
}

// partsHere reads only what the regions last reported, so it waits for none.
func (s *Spaces) partsHere() (parts []adminapi.Space) {
	self := []string{s.Peers.Name(s.Peers.Self())}
	for _, running := range s.Running() {
		id, roster := running.Engine.Rules().Space, running.Monitor.roster.Load()
		part := adminapi.Space{Space: id.Name, Instance: id.Instance, Tick: running.Engine.Tick()}
		for i, p := range roster.pulses {
			if !roster.blocks[i].Vacant() {
				part.Nodes, part.Load = self, part.Load+float64(p.mean())/float64(running.Monitor.period)
				part.Entities, part.Players = part.Entities+int(p.entities.Load()), part.Players+int(p.players.Load())
			}
		}
		parts = append(parts, part)
	}
	return parts
}

// merge adds up the parts of each space, and with totals also all instances of one. The main space comes first.
func merge(parts []adminapi.Space, totals bool) []adminapi.Space {
	sums := map[world.SpaceID]adminapi.Space{}
	for _, part := range parts {
		if totals && part.Instance != "" {
			part.Instance, part.Instances, part.Tick = "", 1, 0
		}
		sum := sums[part.ID()]
		sum.Space, sum.Instance, sum.Tick, sum.Load = part.Space, part.Instance, max(sum.Tick, part.Tick), sum.Load+part.Load
		sum.Instances, sum.Entities, sum.Players = sum.Instances+part.Instances, sum.Entities+part.Entities, sum.Players+part.Players
		sum.Nodes = append(append([]string{}, sum.Nodes...), part.Nodes...)
		slices.Sort(sum.Nodes)
		sum.Nodes = slices.Compact(sum.Nodes)
		sums[part.ID()] = sum
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b adminapi.Space) int { return compareSpaces(a.ID(), b.ID()) })
}

func compareSpaces(a, b world.SpaceID) int {
	rank := func(id world.SpaceID) int {
		if id == world.Main {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Instance, b.Instance))
}

// list also has the spaces that no node has told of.
func (s *Spaces) list(r *http.Request) ([]adminapi.Space, error) {
	parts := []adminapi.Space{{Space: world.MainSpace}}
	// The store comes last, so that an instance which is removed meanwhile does not seem to be down.
	byNode, _ := fetchAll[[]adminapi.Space](r.Context(), &s.relay, partsPath, 2*silence)
	for _, some := range byNode {
		parts = append(parts, some...)
	}
	if s.several() {
		ctx, cancel := context.WithTimeout(r.Context(), lookupTime)
		defer cancel()
		stored, _ := s.Stored(ctx) // what is running is worth showing while the store is away
		for _, id := range stored {
			parts = append(parts, adminapi.Space{Space: id.Name, Instance: id.Instance})
		}
	}
	return merge(parts, false), nil
}

// Totals returns each node's part of each declared space, or nothing if the game has only the main one.
func (s *Spaces) Totals(ctx context.Context) (parts []adminapi.Space) {
	if !s.several() {
		return nil
	}
	for _, space := range s.Rules.Spaces {
		parts = append(parts, adminapi.Space{Space: space.Name})
	}
	byNode, _ := fetchAll[[]adminapi.Space](ctx, &s.relay, totalsPath, silence)
	for _, some := range byNode {
		parts = append(parts, some...)
	}
	return parts
}

func (s *Spaces) onlineHere(r *http.Request) (map[string]world.SpaceID, error) {
	online, only := map[string]world.SpaceID{}, account.Normal(r.URL.Query().Get("name"))
	for _, running := range s.Running() {
		for _, name := range running.Engine.Directory().Hosted() {
			if only == "" || account.Normal(name) == only {
				online[name] = running.Engine.Rules().Space
			}
		}
	}
	return online, nil
}

// online returns the space of each player whose avatar is in one, or only of one name.
func (s *Spaces) online(ctx context.Context, name string) (map[string]world.SpaceID, error) {
	byNode, err := fetchAll[map[string]world.SpaceID](ctx, &s.relay, onlinePath+"?name="+url.QueryEscape(name), minStall)
	online := map[string]world.SpaceID{}
	for _, some := range byNode {
		maps.Copy(online, some)
	}
	return online, err
}
