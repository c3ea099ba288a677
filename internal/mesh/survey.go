package mesh

import (
	"fmt"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/space"
)

// Surveyor prepares a node for a question. look runs on each of its stations as that finishes the
// agreed tick, and done after the last. None of the three may block.
type Surveyor func(question []byte, layout space.Layout, stations int) (look Command, done func(), err error)

// survey is a question on the agenda, in a form that can go to other nodes.
type survey struct {
	topic    string
	question []byte
}

// OnSurvey says how this node takes part in surveys on a topic. It must be called before the first tick.
func (m *Mesh) OnSurvey(topic string, surveyor Surveyor) { m.surveyors[topic] = surveyor }

// Survey has every node of the world answer a question at one tick. It may come to nothing if the
// world stops or its leader leaves.
func (m *Mesh) Survey(topic string, question []byte) error {
	if m.last.Load() != 0 {
		return ErrStopped
	}
	return m.propose(func(error) {}, func(first *Station) {
		if command, err := m.prepare(survey{topic, question}); err == nil {
			first.agreed = append(first.agreed, command)
		}
	})
}

// prepare returns what each station is to do about a survey.
func (m *Mesh) prepare(s survey) (Command, error) {
	surveyor, top := m.surveyors[s.topic], m.topology.Load()
	if surveyor == nil {
		return nil, fmt.Errorf("there is no survey %q", s.topic)
	}
	look, done, err := surveyor(s.question, top.layout, len(top.stations))
	var looked atomic.Int32
	return func(station *Station) {
		if look(station); int(looked.Add(1)) == len(top.stations) {
			done()
		}
	}, err
}
