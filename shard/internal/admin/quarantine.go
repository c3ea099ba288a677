package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/node/quarantine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

// quarantineTime bounds a request about quarantine. These need only the store, so they work while the world stands still.
const quarantineTime = 10 * time.Second

// awaiting returns the open records of an id, or else those of a player, or all if the name is empty.
func (a *address) awaiting(ctx context.Context, name string) ([]adminapi.Quarantined, error) {
	records, err := a.Quarantine.List(ctx)
	if err != nil {
		return nil, unavailableStore(err)
	}
	records = slices.DeleteFunc(records, func(r quarantine.Record) bool { return r.Verdict != quarantine.Open })
	matches := func(r quarantine.Record) bool { return name == "" || r.ID.String() == name }
	if !slices.ContainsFunc(records, matches) {
		matches = func(r quarantine.Record) bool { return r.Player == name }
	}
	found := []adminapi.Quarantined{}
	for _, record := range records {
		if matches(record) {
			found = append(found, adminapi.Quarantined{Record: record})
		}
	}
	if len(found) == 0 && name != "" {
		return nil, refuse(http.StatusNotFound, `%q is not in quarantine; "quarantine" lists the ids and players that are`, name)
	}
	return found, nil
}

func unavailableStore(err error) error {
	return refuse(http.StatusServiceUnavailable, "%v; try again", err)
}

func (a *address) quarantined(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), quarantineTime)
	defer cancel()
	name := r.URL.Query().Get("id")
	found, err := a.awaiting(ctx, name)
	if err != nil || name == "" {
		return found, err
	}
	// The state is passed on as it was stored, so that its 64-bit numbers stay exact.
	type withState struct {
		quarantine.Record
		Entity json.RawMessage `json:"entity,omitempty"`
	}
	detailed := make([]withState, len(found))
	for i, q := range found {
		state, err := a.Quarantine.State(ctx, q.Record)
		if err != nil {
			return nil, unavailableStore(err)
		}
		if detailed[i].Record = q.Record; json.Valid(state) {
			detailed[i].Entity = state
		}
	}
	return detailed, nil
}

func (a *address) decide(verdict quarantine.Verdict) http.Handler {
	return answer(func(r *http.Request) ([]adminapi.Quarantined, error) {
		ctx, cancel := context.WithTimeout(r.Context(), quarantineTime)
		defer cancel()
		var request adminapi.QuarantineRequest
		if json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4096)).Decode(&request) != nil || request.ID == "" {
			return nil, refuse(http.StatusBadRequest, `the body names nothing; send {"id": "9f3c0a17d2b45e68"}, or a player's name as the id`)
		}
		found, err := a.awaiting(ctx, request.ID)
		if err != nil {
			return nil, err
		}
		if verdict == quarantine.Discarded {
			if found = slices.DeleteFunc(found, func(q adminapi.Quarantined) bool { return q.Subject != quarantine.Entity }); len(found) == 0 {
				return nil, refuse(http.StatusConflict, "a player's character, a filter or a hook cannot be discarded; mend the game, and release it")
			}
		}
		for i := range found {
			if found[i].Verdict, err = a.Quarantine.Decide(ctx, found[i].Record, verdict); err != nil {
				return nil, unavailableStore(err)
			} else if found[i].Verdict != verdict {
				return nil, refuse(http.StatusConflict, "someone else has just %s it", found[i].Verdict)
			}
		}
		wait.Sleep(ctx, 2*quarantine.PollEvery) // for every node to read it
		return found, nil
	})
}
