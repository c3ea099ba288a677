package client

import (
	"math"
	"time"

	"github.com/worldmesh/worldmesh/region/geom"
)

// prediction runs the avatar ahead of the server.
type prediction struct {
	step func(body geom.Body, in Input) geom.Body
	// body is where the last input leads, and settled where the last confirmed one did.
	body, settled geom.Body
	// offset is what is left to hide of past corrections, as of offsetAt.
	offset   geom.Vec3
	offsetAt time.Time
}

const (
	// predictionSlack is how far off, in units, a prediction may be without being corrected.
	predictionSlack = 1
	// smoothing is the time constant with which a correction is blended in.
	smoothing = 100 * time.Millisecond
)

// Predict makes the replica apply each per-tick input at once, so that the avatar answers the
// controls without a round trip. step must do to a body what the server does for that input.
// When a snapshot disagrees, the replica starts again from the server's body and replays the
// inputs that are still under way.
func (r *Replica) Predict(step func(body geom.Body, in Input) geom.Body) {
	r.outbox.step = step
	r.replay(r.outbox.unconfirmed)
}

// Predicted returns the avatar's body after the last input. Without Predict it is Body.
func (r *Replica) Predicted() geom.Body {
	if r.outbox.step == nil {
		return r.Body()
	}
	return r.outbox.body
}

// Smoothed is Predicted for drawing: corrections are blended in over a moment, not shown as jumps.
func (r *Replica) Smoothed(now time.Time) geom.Body {
	p, body := &r.outbox.prediction, r.Predicted()
	if !p.offsetAt.IsZero() {
		p.offset = p.offset.Scale(math.Exp(-float64(max(now.Sub(p.offsetAt), 0)) / float64(smoothing)))
	}
	p.offsetAt, body.Pos = now, body.Pos.Add(p.offset)
	return body
}

func (p *prediction) advance(in Input) geom.Body {
	if p.step != nil {
		p.body = p.step(p.body, in)
	}
	return p.body
}

// reconcile holds the server's body against what was predicted for the same input.
// moved is set when the avatar has been placed, by a login or a teleport.
func (r *Replica) reconcile(confirmed, underWay []sentInput, moved bool) {
	p, actual := &r.outbox.prediction, r.Body()
	if p.step == nil {
		return
	}
	if len(confirmed) > 0 {
		p.settled = confirmed[len(confirmed)-1].predicted
		r.stats.Confirmed += len(confirmed)
	}
	drift := p.settled.Vel.Dist(actual.Vel) * r.Period().Seconds()
	switch {
	case moved:
		r.replay(underWay)
		p.offset = geom.Vec3{}
	case p.settled.Pos.Dist(actual.Pos) > predictionSlack || drift > predictionSlack:
		r.correct(underWay)
		r.stats.Corrections++
	}
}

// correct predicts the inputs under way again, and leaves the difference to be blended in.
func (r *Replica) correct(underWay []sentInput) {
	p := &r.outbox.prediction
	before := p.body.Pos
	r.replay(underWay)
	p.offset = p.offset.Add(before.Sub(p.body.Pos))
}

func (r *Replica) replay(inputs []sentInput) {
	p := &r.outbox.prediction
	p.settled, p.body = r.Body(), r.Body()
	for i := range inputs {
		inputs[i].predicted = p.advance(inputs[i].Input)
	}
}
