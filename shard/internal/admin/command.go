package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// commandTime is how long a command is tried, through recoveries and changes of layout.
	commandTime  = 15 * time.Second
	commandPause = 50 * time.Millisecond
)

// command runs one of the game's commands. Trying it again is safe, since the world knows its key.
func (a *address) command(w http.ResponseWriter, r *http.Request) {
	command, err := readCommand(w, r)
	if err != nil {
		fail(w, err)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), commandTime)
	defer cancel()
	obstacle := errors.New("the node is joining the world or recovering it")
	for ctx.Err() == nil {
		if generation := a.Generation(); generation != nil {
			switch reply, err := generation.command(ctx, command); {
			case err == nil:
				writeJSON(w, http.StatusOK, reply)
				return
			case errors.Is(err, world.ErrWaiting):
				writeJSON(w, http.StatusAccepted, adminapi.Waiting{Waiting: true})
				return
			case errors.As(err, new(*refusal)):
				fail(w, err)
				return
			default:
				obstacle = err
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(commandPause):
		}
	}
	w.Header().Set("Retry-After", "1")
	fail(w, refuse(http.StatusServiceUnavailable, "%v; the command may yet run, so send it again with the same key", obstacle))
}

func readCommand(w http.ResponseWriter, r *http.Request) (c adminapi.Command, err error) {
	query := r.URL.Query()
	c = adminapi.Command{Name: r.PathValue("name"), To: query.Get("to"), Record: query.Get("record"), Key: r.Header.Get(adminapi.KeyHeader)}
	// Otherwise a command for one player could run for the whole world.
	name, _, hasKey := strings.Cut(c.Record, "/")
	if r.URL.RawQuery != "" && (len(query) != 1 || len(query["to"])+len(query["record"]) != 1 || c.To == "" && (name == "" || !hasKey)) {
		return c, refuse(http.StatusBadRequest, "the query is not an addressee; give ?to= once, with a player's name or an entity's id, or ?record=NAME/KEY, and nothing else")
	}
	if c.Key == "" {
		return c, refuse(http.StatusBadRequest, `a command needs a key, so that a retry cannot run it twice; send the header "%s: order-1234"`, adminapi.KeyHeader)
	}
	if err := adminapi.CheckKey(c.Key); err != nil {
		return c, refuse(http.StatusBadRequest, "%v", err)
	}
	c.Request, err = io.ReadAll(http.MaxBytesReader(w, r.Body, world.MaxMessageBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return c, refuse(http.StatusRequestEntityTooLarge, "the request has more than %d bytes; send it as several commands", world.MaxMessageBytes)
	} else if err != nil {
		return c, refuse(http.StatusBadRequest, "the request did not arrive whole; send it again")
	}
	return c, nil
}

var errNoAnswer = errors.New("the command has no durable answer yet, since the world is held up, recovering or unable to save")

// command makes one try. Another is of use unless the error is a refusal or world.ErrWaiting.
func (e *Generation) command(ctx context.Context, c adminapi.Command) (json.RawMessage, error) {
	rules := e.Engine.Rules()
	declared, err := rules.CommandNamed(c.Name)
	if err != nil {
		return nil, refuse(http.StatusNotFound, "%v", err)
	}
	to, err := e.addressee(ctx, c.To)
	if err != nil {
		return nil, err
	}
	to.Record, to.Key, _ = strings.Cut(c.Record, "/")
	message, err := declared.Message(c.Key, to, c.Request)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	var receipt world.Event
	sent := make(chan error, 1)
	e.Send(message, func(got world.Event, err error) { receipt = got; sent <- err })
	select {
	case err = <-sent:
	case <-ctx.Done():
		err = errNoAnswer
	case <-e.ctx.Done():
		err = errNoAnswer
	}
	if err != nil {
		return nil, err
	}
	switch reply, err := rules.Answer(&receipt, &message); {
	case err == nil || errors.Is(err, world.ErrWaiting):
		return reply, err
	case errors.Is(err, world.ErrKeyUsed):
		return nil, refuse(http.StatusConflict, "%v", err)
	default:
		return nil, refuse(http.StatusUnprocessableEntity, "%v", err)
	}
}

// addressee takes a player's name before an id that is spelled the same, so that a player gets what they have bought.
func (e *Generation) addressee(ctx context.Context, to string) (world.Addressee, error) {
	if to == "" {
		return world.Addressee{}, nil
	}
	var id world.ID
	switch player, found, err := (&account.Registry{Store: e.Accounts}).Find(ctx, to); {
	case err != nil:
		return world.Addressee{}, errors.New("the store cannot say who the addressee is")
	case found:
		return world.Addressee{ID: player.ID, Player: true}, nil
	case id.UnmarshalText([]byte(to)) == nil && id != 0:
		return world.Addressee{ID: id}, nil
	}
	return world.Addressee{}, refuse(http.StatusNotFound, "no player named %.100q has ever logged in; check the name, or give an entity's id", to)
}
