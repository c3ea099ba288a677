package region

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Service is something outside the world, such as a shop's database, that entities can call. The
// reply enters the world on a later tick, the same way as players' inputs. Declare it in the
// define function. From then on all regions share it, and its methods copy the value.
type Service[Request, Reply any] struct {
	service  *world.Service
	requests *world.Message
	replies  *Event[outcome[Reply]]
}

// call is the event that carries a request to a service.
type call[Request any] struct{ Value Request }

// outcome is the event that carries a service's answer.
type outcome[Reply any] struct {
	Value  Reply
	Failed bool
	Error  string
}

// shortOutcome is an outcome as recordings of format 1 have it.
type shortOutcome[Reply any] struct {
	Value  Reply
	Failed bool
	Error  Text
}

// maxErrorBytes bounds the text of a service's or a command's error.
const maxErrorBytes = 1024

// errorText returns as many whole characters of an error's text as fit.
func errorText(err error) string {
	text := strings.ToValidUTF8(err.Error(), string(utf8.RuneError))
	return strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "")
}

func (o *outcome[Reply]) err() error {
	if !o.Failed {
		return nil
	}
	return errors.New(o.Error)
}

// NewService declares a service. serve runs off the tick and concurrently, so it may block, but
// it must not touch the world and must return once ctx ends. The caller gets the first 1,024 bytes
// of an error's text.
//
// serve gets a call only once no crash can undo the tick that made it. If the server stops before it
// has the answer, serve gets the call again, with the same [CallKey].
func NewService[Request, Reply any](
	g *Game, name string, serve func(ctx context.Context, request Request) (Reply, error),
) *Service[Request, Reply] {
	rules := &g.program.rules
	requests := &world.Message{
		Name: name + patch.RequestSuffix, Type: describe[call[Request]](g, "service", name, schema.OfMessage), Role: world.RoleRequest, Of: len(rules.Services),
	}
	requests.Type.AllowAnyFloat() // they are the service's business
	replies := NewEvent[outcome[Reply]](g, name+patch.ReplySuffix)
	rules.Events[replies.index].Role, rules.Events[replies.index].Of = world.RoleReply, requests.Of
	service := &world.Service{Name: name, Reply: replies.index}
	service.ShortReply, _ = schema.OfMessage(reflect.TypeFor[shortOutcome[Reply]]()) // NewEvent has reported any error
	service.Refuse = func(err error) []byte {
		return schema.Pack(replies.schema, nil, &outcome[Reply]{Failed: true, Error: errorText(err)})
	}
	service.Serve = func(ctx context.Context, request []byte) (payload []byte, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			if err != nil {
				payload = service.Refuse(err)
			}
		}()
		value, err := serve(ctx, schema.Unpack[call[Request]](requests.Type, request).Value)
		if err != nil {
			return nil, err
		}
		payload = schema.Pack(replies.schema, nil, &outcome[Reply]{Value: value})
		return payload, checkMessage(replies.schema, payload)
	}
	rules.Services, g.requests = append(rules.Services, service), append(g.requests, requests)
	return &Service[Request, Reply]{service, requests, replies}
}

// declareInnerEvents adds the types of event that never enter the world from outside. They come last, so
// that a recording's numbers for the others depend on the game alone.
func (g *Game) declareInnerEvents() {
	rules := &g.program.rules
	for i, requests := range g.requests {
		rules.Services[i].Request, rules.Events = uint16(len(rules.Events)), append(rules.Events, requests)
	}
	login := &world.Message{Name: "(login)", Type: schema.NewStruct(nil), Role: world.RoleLogin}
	rules.LoginEvent, rules.Events = uint16(len(rules.Events)), append(rules.Events, login)
}

// CallKey returns the idempotency key of the call that a service's function is serving: 32 hexadecimal
// digits, the same each time that this call is made and different for every other, in any world. Store it
// with the call's effect, and answer a repeat with the first result.
func CallKey(ctx context.Context) string { return world.CallKey(ctx) }

// Retry marks an error of a service's function as no answer, as when its database is away or may have
// acted. The call stays open, and is made again with the same key after a pause that grows to 10 s.
func Retry(err error) error { return fmt.Errorf("%w: %w", world.ErrRetry, err) }

// Call asks the service. Exactly one reply or error comes back, also after a crash or a restart. For a
// player who has logged out meanwhile it waits until their next login, unless the service has OnDeadLetter.
func (s *Service[Request, Reply]) Call(c *Ctx, request Request) {
	r := c.region
	e := output[world.Event]{c.author(), world.Event{
		EventKey: world.EventKey{Sender: c.ID(), Sent: c.Tick(), Seq: c.nextOutput()},
		Type:     s.service.Request,
		Origin:   c.anchor,
		Payload:  r.keep(mustPack(c, s.requests.Type, &call[Request]{request})),
	}}
	if c.draft.Head().IsAvatar() {
		e.value.Seq |= world.PlayerSeq
	}
	// An entity stands in its call's home, or in the margin of a neighbour.
	if c.handle != 0 {
		r.nearEvents = append(r.nearEvents, e)
	} else {
		r.farEvents = append(r.farEvents, e)
	}
}

// OnReply says what entities of a kind do with a service's answer.
func OnReply[S, Request, Reply any](
	kind *Kind[S], service *Service[Request, Reply], fn func(c *Ctx, state *S, reply Reply, err error),
) {
	OnReturn(kind, service.replies, func(c *Ctx, state *S, _ ID, o outcome[Reply]) { fn(c, state, o.Value, o.err()) })
}

// OnDeadLetter says what happens to an answer whose caller has despawned or logged out. See Event.OnDeadLetter.
func (s *Service[Request, Reply]) OnDeadLetter(fn func(c *Ctx, reply Reply, err error)) {
	s.replies.OnDeadLetter(func(c *Ctx, o outcome[Reply]) { fn(c, o.Value, o.err()) })
}
