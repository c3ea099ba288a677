package clients_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

func init() {
	builders = append(builders, func(t *testing.T) []program {
		command := []string{self(t), playerRole}
		return []program{{"go-quic", "quic", command}, {"go-ws", "websocket", command}}
	})
}

// goPlayer is the Go client's player. The client's lock guards it.
type goPlayer struct {
	walk  walk
	ticks int
}

func emit(e event) { _ = json.NewEncoder(os.Stdout).Encode(e) }

func complain(err error) {
	if err != nil {
		emit(event{Event: "error", Text: err.Error()})
	}
}

func flat(v geom.Vec3) point { return point{v.X, v.Y} }

func runPlayer(args []string) error {
	var p goPlayer
	options := client.Options{Address: args[1], CertificateSHA256: args[2], Guest: args[3], Handlers: client.Handlers{
		Enter:   func(e *client.Entity) { emit(event{Event: "enter", ID: e.ID.String()}) },
		Leave:   func(e *client.Entity, _ client.Reason) { emit(event{Event: "leave", ID: e.ID.String()}) },
		Notice:  func(n client.Notice) { emit(event{Event: "notice", Text: n.Text("Text")}) },
		Restart: welcomed, Reconnect: welcomed, Space: welcomed, Tick: p.tick, ViewError: complain, Mistake: complain,
	}}
	if len(args) > 4 {
		options.Guest, options.Resume = "", args[4]
	}
	if err := options.Transport.UnmarshalText([]byte(args[0])); err != nil {
		return err
	}
	c, err := client.Dial(context.Background(), options)
	if err != nil {
		return err
	}
	defer c.Close()
	c.Do(welcomed)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		command, rest, _ := strings.Cut(lines.Text(), " ")
		if command == "logout" {
			err = c.Logout(context.Background())
			if closed, ok := errors.AsType[*client.CloseError](c.Err()); ok {
				emit(event{Event: "closed", Code: closed.Code.String()})
			}
			return err
		}
		status := event{Event: "view", Connected: c.Connected(), ResumeToken: c.ResumeToken()}
		c.Do(func(r *client.Replica) { complain(p.obey(r, command, rest, status)) })
	}
	return nil
}

func welcomed(r *client.Replica) {
	var shared float64
	complain(r.Shared("speed", &shared))
	r.Predict(func(body geom.Body, in client.Input) geom.Body {
		body.Pos = body.Pos.Add(geom.Vec3{X: in.Float("X"), Y: in.Float("Y")}.Scale(shared))
		return body
	})
	space, _ := r.Space()
	emit(event{Event: "welcome", Avatar: r.Avatar().String(), Space: space})
}

func (p *goPlayer) tick(r *client.Replica) {
	if p.ticks == 0 {
		return
	}
	complain(r.Send("walk", p.walk))
	if p.ticks--; p.ticks == 0 {
		emit(event{Event: "walked", Predicted: flat(r.Predicted().Pos)})
	}
}

func (p *goPlayer) obey(r *client.Replica, command, rest string, view event) (err error) {
	switch command {
	case "walk":
		_, err = fmt.Sscan(rest, &p.walk.X, &p.walk.Y, &p.ticks)
		return err
	case "give":
		var in give
		_, err = fmt.Sscan(rest, &in.N)
		return errors.Join(err, r.Send(command, in))
	case "say":
		return r.Send(command, say{rest})
	case "travel":
		return r.Send(command, travel{rest})
	}
	view.Space, _ = r.Space()
	view.Transfers = r.Stats().Transfers
	view.Avatar, view.Predicted, view.Total = r.Avatar().String(), flat(r.Predicted().Pos), int(r.Global("tally").Int("Total"))
	for _, e := range append(slices.Collect(r.Others()), r.Self()) {
		if e != nil {
			var held struct{ Items []int }
			pos, _ := e.At(r.ScreenTick(time.Now()))
			err = errors.Join(err, e.Component("bag").Decode(&held))
			view.Entities = append(view.Entities, entity{e.ID.String(), flat(pos), int(e.Int("Score")), held.Items})
		}
	}
	emit(view)
	return err
}
