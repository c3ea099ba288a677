package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// spacesAtOnce is how many are asked at a time. Each waits for its next tick.
const spacesAtOnce = 64

// spaceAnswer is what one space has said to a request that went to all.
type spaceAnswer[T any] struct {
	space world.SpaceID
	value T
	err   error
}

func hasStatus(err error, status int) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && r.status == status
}

// askAll makes a request of every space, the main one first. Each answers at a tick of its own.
func askAll[T any](s *Spaces, r *http.Request) ([]spaceAnswer[T], error) {
	ctx := r.Context()
	byNode, err := fetchAll[[]adminapi.Space](ctx, &s.relay, partsPath, minStall)
	if err != nil {
		return nil, err
	}
	nodes := map[world.SpaceID]grid.NodeID{}
	for node, parts := range byNode {
		for _, part := range parts {
			nodes[part.ID()] = node
		}
	}
	for _, space := range s.Rules.Spaces {
		if !space.Instanced {
			nodes[world.SpaceID{Name: space.Name}] = s.Peers.Self()
		}
	}
	var asking errgroup.Group
	asking.SetLimit(spacesAtOnce)
	answers := make([]spaceAnswer[T], len(nodes))
	for i, id := range slices.SortedFunc(maps.Keys(nodes), compareSpaces) {
		asking.Go(func() error {
			answers[i] = askOne[T](ctx, s, nodes[id], id, targetIn(r, id))
			return nil
		})
	}
	_ = asking.Wait() // each has its own error
	return slices.DeleteFunc(answers, func(a spaceAnswer[T]) bool { return errors.Is(a.err, ErrNoInstance) }), nil
}

// askOne follows an instance that has moved or gone since it was listed.
func askOne[T any](ctx context.Context, s *Spaces, node grid.NodeID, id world.SpaceID, target string) (a spaceAnswer[T]) {
	a.space = id
	if a.value, a.err = fetch[T](ctx, &s.relay, node, target); id.Instance == "" || !hasStatus(a.err, http.StatusServiceUnavailable) {
		return a
	}
	if now, err := s.Locate(ctx, id); errors.Is(err, ErrNoInstance) {
		a.err = err
	} else if err == nil && now != node {
		a.value, a.err = fetch[T](ctx, &s.relay, now, target)
	}
	return a
}

// auditAll names a space that does not answer, so that it keeps no other from being checked.
func (s *Spaces) auditAll(r *http.Request) (all audit.Result, err error) {
	answers, err := askAll[audit.Result](s, r)
	if err != nil {
		return all, err
	}
	if main := answers[0]; main.err != nil {
		return all, main.err
	}
	all = audit.Result{Tick: answers[0].value.Tick, Problems: []string{}}
	for _, a := range answers {
		if a.err != nil {
			all.Unchecked = append(all.Unchecked, fmt.Sprintf("%s: %v", a.space, a.err))
		} else {
			all.AddSpace(a.space, a.value)
		}
	}
	return all, nil
}

func (s *Spaces) listAll(r *http.Request) ([]adminapi.ListedEntity, error) {
	answers, err := askAll[[]adminapi.ListedEntity](s, r)
	listed := []adminapi.ListedEntity{}
	for _, a := range answers {
		if hasStatus(a.err, http.StatusServiceUnavailable) {
			return nil, refuse(http.StatusServiceUnavailable, "in %s: %v, or ask about another space with --space", a.space, a.err)
		} else if a.err != nil {
			return nil, a.err
		} else if listed = append(listed, a.value...); len(listed) > maxListed {
			return nil, errTooMany
		}
	}
	return listed, err
}

// findAnywhere looks first where a player of that name is. Only an id can be elsewhere.
func (s *Spaces) findAnywhere(r *http.Request) (found json.RawMessage, err error) {
	ctx, name := r.Context(), r.URL.Query().Get("id")
	likely := world.Main
	if name != "" {
		online, _ := s.online(ctx, name) // a node that is silent could not answer for its players either
		for _, likely = range online {
			break
		}
	}
	node, err := s.nodeOf(ctx, likely)
	if err != nil {
		return nil, err
	}
	found, err = s.relay.get(ctx, node, targetIn(r, likely))
	if !hasStatus(err, http.StatusNotFound) || new(world.ID).UnmarshalText([]byte(name)) != nil {
		return found, err
	}
	answers, failure := askAll[json.RawMessage](s, r)
	for _, a := range answers {
		if a.err == nil {
			return a.value, nil
		} else if !hasStatus(a.err, http.StatusNotFound) {
			failure = a.err
		}
	}
	if failure != nil {
		return nil, failure
	}
	return nil, err
}
