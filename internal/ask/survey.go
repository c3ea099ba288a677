package ask

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
)

// Survey is a topic that every region answers at the end of one and the same tick, which is
// FarTicks or so after it is asked. Any goroutine may use it.
type Survey[Q, A any] struct {
	desk  *Desk
	topic string
}

// HandleSurvey makes such a topic. look runs on each station's goroutine, so it must not block,
// and what it returns must share no memory with the region. A node without regions has one station,
// whose block is Vacant. sum must not block either, and must have the node's answer replied once.
func HandleSurvey[Q, S, A any](
	d *Desk, topic string, look func(Q, *mesh.Station) S, sum func(question Q, seen []S, reply func(A, error)),
) *Survey[Q, A] {
	d.options.Mesh.OnSurvey(topic, func(message []byte, layout space.Layout, stations int) (mesh.Command, func(), error) {
		var l letter
		if err := decode(message, &l); err != nil {
			return nil, nil, fmt.Errorf("reading a survey: %w", err)
		}
		question, err := unbox[Q](l)
		sights := make([]S, stations)
		return func(s *mesh.Station) { sights[s.Place()] = look(question, s) }, func() {
			sum(question, sights, func(value A, err error) {
				d.post(l.From, letter{Serial: l.Serial, Expect: layout.Members(), value: boxed[A]{Value: value}, err: err})
			})
		}, err
	})
	return &Survey[Q, A]{d, topic}
}

// DefineSurvey is HandleSurvey for a sum that may block.
func DefineSurvey[Q, S, A any](
	d *Desk, topic string, look func(Q, *mesh.Station) S, sum func(context.Context, Q, []S) (A, error),
) *Survey[Q, A] {
	return HandleSurvey(d, topic, look, func(question Q, seen []S, reply func(A, error)) {
		go func() { reply(sum(d.ctx, question, seen)) }()
	})
}

// Each is the sum that passes on what every station saw.
func Each[Q, S any](_ context.Context, _ Q, sights []S) ([]S, error) { return sights, nil }

// Take returns an answer from each node, and fails if any does.
func (s *Survey[Q, A]) Take(ctx context.Context, question Q) ([]Answer[A], error) {
	answered := make(chan []Answer[A], 1)
	serial, err := s.start(question, func(letters []letter) { answered <- answersOf[A](letters) })
	if err != nil {
		return nil, err
	}
	defer s.desk.abandon(serial)
	answers, err := await(ctx, s.desk, answered)
	return answers, firstFailure(s.desk, answers, err)
}

// Start is Take that does not wait. done is called at most once, and never if the world stops first.
func (s *Survey[Q, A]) Start(question Q, done func([]Answer[A], error)) error {
	_, err := s.start(question, func(letters []letter) {
		answers := answersOf[A](letters)
		done(answers, firstFailure(s.desk, answers, nil))
	})
	return err
}

func (s *Survey[Q, A]) start(question Q, done func([]letter)) (uint64, error) {
	d := s.desk
	body, err := encode(boxed[Q]{Value: question})
	if err != nil {
		return 0, err
	}
	serial := d.open(nil, done)
	message, _ := encode(letter{From: d.Self(), Serial: serial, Body: body}) // a letter is made of types that gob knows
	if err = d.options.Mesh.Survey(s.topic, message); err != nil {
		d.abandon(serial)
	}
	return serial, err
}
