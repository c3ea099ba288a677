package mesh

import (
	"fmt"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Surveyor prepares a node for a question. look runs on each of its stations as that finishes the
// agreed tick. done runs after the last, once all that other nodes sent up to that tick has come.
// None of the three may block.
type Surveyor func(question []byte, layout space.Layout, stations int) (look Command, done func(), err error)

// survey is a question on the agenda, in a form that can go to other nodes.
type survey struct {
	topic    string
	question []byte
}

// OnSurvey says how this node takes part in surveys on a topic. It must be called before the first tick.
func (m *Mesh) OnSurvey(topic string, surveyor Surveyor) { m.surveyors[topic] = surveyor }

// Survey has every node of the world answer a question at one tick. It comes to nothing if the
// world stops first.
func (m *Mesh) Survey(topic string, question []byte) error {
	switch {
	case m.surveyors[topic] == nil:
		return fmt.Errorf("there is no survey %q", topic)
	case m.last.Load() != 0:
		return ErrStopped
	}
	return m.propose(func(error) {}, func(*Station) { m.surveys = append(m.surveys, survey{topic, question}) })
}

// forwardSurveys sends the surveys that were asked for here to the leader.
func (m *Mesh) forwardSurveys(top *topology) {
	for _, s := range m.surveys {
		m.port.sendSurvey(top.layout.Leader(), s)
	}
	m.surveys = nil
}

// prepare returns what each station is to do about a survey at the end of a tick.
func (m *Mesh) prepare(s survey, tick world.Tick) (Command, error) {
	surveyor, top := m.surveyors[s.topic], m.topology.Load()
	if surveyor == nil {
		return nil, fmt.Errorf("there is no survey %q", s.topic)
	}
	look, done, err := surveyor(s.question, top.layout, len(top.stations))
	var looked atomic.Int32
	return func(station *Station) {
		switch look(station); {
		case int(looked.Add(1)) < len(top.stations):
		case m.port == nil:
			done()
		default:
			m.port.whenSettled(top, tick, done)
		}
	}, err
}
