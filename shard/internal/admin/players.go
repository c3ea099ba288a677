package admin

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/node/moderation"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/persist/character"
)

const (
	// playerTime bounds a request about one player.
	playerTime = time.Minute
	// maxPlayerRequest has room for a large component.
	maxPlayerRequest = 4 << 20
)

func (a *address) addPlayerRoutes(mux *http.ServeMux) {
	mux.Handle("GET "+adminapi.PathCharacters, answer(a.characters))
	mux.Handle("GET "+adminapi.PathCharacter, answer(a.character))
	mux.Handle("GET "+adminapi.PathBans, answer(a.bans))
	mux.Handle("POST "+adminapi.PathSetCharacter, aboutPlayer(a.setCharacter))
	mux.Handle("POST "+adminapi.PathDeleteCharacter, aboutPlayer(a.deleteCharacter))
	mux.Handle("POST "+adminapi.PathKick, aboutPlayer(a.kick))
	mux.Handle("POST "+adminapi.PathBan, aboutPlayer(a.ban))
	mux.Handle("POST "+adminapi.PathUnban, aboutPlayer(a.unban))
}

// aboutPlayer goes on if the operator hangs up, so that no ban is left without its kick.
func aboutPlayer[T any](act func(context.Context, adminapi.PlayerRequest) (T, error)) http.Handler {
	return answer(func(r *http.Request) (result T, err error) {
		var request adminapi.PlayerRequest
		body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxPlayerRequest))
		if body.DisallowUnknownFields(); body.Decode(&request) != nil {
			return result, refuse(http.StatusBadRequest, `the body is not a request about a player; send {"name": "alice"}, with "reason", "for" or "fields"`)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), playerTime)
		defer cancel()
		result, err = act(ctx, request)
		return result, playerError(err, "it may or may not have been done, and is safe to repeat")
	})
}

func playerError(err error, remedy string) error {
	switch {
	case err == nil || errors.As(err, new(*refusal)):
		return err
	case errors.Is(err, moderation.ErrUnknown):
		return refuse(http.StatusNotFound, "%v", err)
	case errors.Is(err, moderation.ErrInvalid):
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return refuse(http.StatusServiceUnavailable, "%v; %s", err, remedy)
}

func (a *address) characters(r *http.Request) ([]adminapi.ListedCharacter, error) {
	stored, err := a.Moderator.Stored(r.Context())
	if err != nil {
		return nil, unavailableStore(err)
	}
	online, err := a.Spaces.online(r.Context(), "")
	if err != nil {
		return nil, err
	}
	maps.Copy(stored, online)
	listed := make([]adminapi.ListedCharacter, 0, len(stored))
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		_, is := online[name]
		listed = append(listed, adminapi.ListedCharacter{Name: name, Online: is, Space: stored[name].String()})
	}
	return listed, nil
}

func describeCharacter(c *moderation.Character) adminapi.Character {
	described := adminapi.Character{
		ListedCharacter: adminapi.ListedCharacter{Name: c.Name, Online: c.Online, Space: c.Space.String()},
		Pos:             c.Pos, Fields: c.Fields, Ban: (*adminapi.Ban)(c.Ban),
	}
	if c.Problem != nil {
		described.Problem = c.Problem.Error()
	}
	return described
}

func (a *address) character(r *http.Request) (adminapi.Character, error) {
	ctx, cancel := context.WithTimeout(r.Context(), playerTime)
	defer cancel()
	found, err := a.Moderator.Get(ctx, r.URL.Query().Get("name"))
	return describeCharacter(&found), playerError(err, "try again")
}

func (a *address) setCharacter(ctx context.Context, r adminapi.PlayerRequest) (adminapi.Character, error) {
	if len(r.Fields) == 0 && r.Pos == nil {
		return adminapi.Character{}, refuse(http.StatusBadRequest, `there is nothing to set; send "fields", such as {"Gold": "100"}, or "pos"`)
	}
	after, replaced, err := a.Moderator.Set(ctx, r.Name, character.Edit{Fields: r.Fields, Pos: r.Pos})
	described := describeCharacter(&after)
	for _, change := range replaced {
		described.Changes = append(described.Changes, adminapi.FieldChange(change))
	}
	return described, err
}

func (a *address) deleteCharacter(ctx context.Context, r adminapi.PlayerRequest) (adminapi.Character, error) {
	before, err := a.Moderator.Delete(ctx, r.Name)
	return describeCharacter(&before), err
}

func (a *address) kick(ctx context.Context, r adminapi.PlayerRequest) (adminapi.Action, error) {
	online, err := a.Moderator.Kick(ctx, r.Name, r.Reason)
	return adminapi.Action{Name: r.Name, WasOnline: online}, err
}

func (a *address) ban(ctx context.Context, r adminapi.PlayerRequest) (adminapi.Action, error) {
	length, err := time.ParseDuration(r.For)
	if r.For != "" && (err != nil || length <= 0) {
		return adminapi.Action{}, refuse(http.StatusBadRequest, `a ban cannot last %.50q; give a time above 0, such as "24h", or none for a ban without an end`, r.For)
	}
	done, err := a.Moderator.Ban(ctx, r.Name, r.Reason, length, r.Force)
	return adminapi.Action{Name: r.Name, WasOnline: done.Online, Ban: (*adminapi.Ban)(&done.Ban), Replaced: (*adminapi.Ban)(done.Replaced)}, err
}

func (a *address) unban(ctx context.Context, r adminapi.PlayerRequest) (adminapi.Action, error) {
	lifted, err := a.Moderator.Unban(ctx, r.Name)
	return adminapi.Action{Name: r.Name, Replaced: (*adminapi.Ban)(lifted)}, err
}

func (a *address) bans(r *http.Request) ([]access.Ban, error) {
	bans, err := a.Moderator.Bans(r.Context())
	return bans, playerError(err, "try again")
}
