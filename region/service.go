package region

import (
	"context"
	"errors"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Service is something outside the world, such as a shop's database, that entities can call. The
// reply enters the world on a later tick, the same way as players' inputs. Declare it in the
// define function. From then on all regions share it, and its methods copy the value.
type Service[Request, Reply any] struct {
	service *world.Service
	request *schema.Type
	replies *Event[outcome[Reply]]
}

// outcome is the event that carries a service's answer.
type outcome[Reply any] struct {
	Value  Reply
	Failed bool
	Error  Text
}

func (o *outcome[Reply]) err() error {
	if !o.Failed {
		return nil
	}
	return errors.New(o.Error.String())
}

// NewService declares a service. serve runs off the tick and concurrently, so it may block, but
// it must not touch the world and must return once ctx ends. The caller gets the first 64 bytes
// of an error's text.
func NewService[Request, Reply any](
	g *Game, name string, serve func(ctx context.Context, request Request) (Reply, error),
) *Service[Request, Reply] {
	requests := describe[Request](g, "service", name, schema.OfMessage)
	replies := NewEvent[outcome[Reply]](g, name+" reply")
	service := &world.Service{Name: name, Reply: replies.index}
	service.Refuse = func(err error) []byte {
		return schema.Pack(replies.schema, nil, &outcome[Reply]{Failed: true, Error: NewText(err.Error())})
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
		value, err := serve(ctx, schema.Unpack[Request](requests, request))
		if err != nil {
			return nil, err
		}
		payload = schema.Pack(replies.schema, nil, &outcome[Reply]{Value: value})
		return payload, checkMessage(replies.schema, payload)
	}
	g.program.rules.Services = append(g.program.rules.Services, service)
	return &Service[Request, Reply]{service, requests, replies}
}

// Call asks the service. Exactly one reply or error comes back, unless the server stops first.
func (s *Service[Request, Reply]) Call(c *Ctx, request Request) {
	packed := schema.Pack(s.request, nil, &request)
	if s.request.Variable() { // the floats of a request are the service's business
		mustBeValid(checkMessage(s.request, packed))
	}
	c.region.calls = append(c.region.calls, output[tickio.Call]{c.author(), tickio.Call{
		Service: s.service,
		Request: packed,
		Reply: world.Event{
			EventKey: world.EventKey{Target: c.ID(), Sent: c.Tick(), Seq: c.nextOutput(), Returned: true},
			Type:     s.service.Reply,
			Origin:   c.anchor,
		},
	}})
}

// OnReply says what entities of a kind do with a service's answer.
func OnReply[S, Request, Reply any](
	kind *Kind[S], service *Service[Request, Reply], fn func(c *Ctx, state *S, reply Reply, err error),
) {
	OnReturn(kind, service.replies, func(c *Ctx, state *S, _ ID, o outcome[Reply]) { fn(c, state, o.Value, o.err()) })
}

// OnDeadLetter says what happens to an answer whose caller has gone. See Event.OnDeadLetter.
func (s *Service[Request, Reply]) OnDeadLetter(fn func(c *Ctx, reply Reply, err error)) {
	s.replies.OnDeadLetter(func(c *Ctx, o outcome[Reply]) { fn(c, o.Value, o.err()) })
}
