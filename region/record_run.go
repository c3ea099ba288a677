package region

import (
	"bytes"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// recordRunner implements tickio.RecordRunner. A record's code runs as code without an entity does, in an empty
// region that never ticks.
type recordRunner struct{ *region }

// NewRecordRunner implements tickio.Program.
func (p *program) NewRecordRunner() tickio.RecordRunner {
	r, _ := p.NewRegion(grid.Layout{Blocks: []grid.Block{{Rect: p.rules.Grid.Cells}}}, 0, 1, func() int64 { return 0 }).(*region)
	return recordRunner{r}
}

// maxRecordMail bounds the bytes that one run sends, since they are stored in one step.
const maxRecordMail = 16 << 20

// Run implements tickio.RecordRunner.
func (r recordRunner) Run(in tickio.RecordInput) (out tickio.RecordOutput) {
	kind, t := r.records[in.Type], r.rules.Events[in.Type].Type
	handle := kind.timer
	if in.Letter != nil {
		handle = kind.handlers[r.handledAs(in.Letter)]
	}
	if handle == nil {
		return out
	}
	r.frame.Tick, r.frame.Clock = in.Tick-1, world.Clock{Period: r.rules.Period}
	r.begin()
	clear(r.faulted)
	clear(r.tellers)
	r.running = &runningRecord{address: Address(in.Address)}
	pack := kind.open(r.running, in.State)
	r.announce(tickio.EventHandler, nil)
	r.runAlone(ID(max(xxhash.Sum64String(in.Address.Record+"/"+in.Address.Key), 1)), Vec3{}, func(c *Ctx) {
		c.draft.Scratch().Draws = in.Salt
		handle(c, in.Letter)
		if out.State = pack(); c.draft.Scratch().Fate == world.Despawned {
			out.State = t.Zero()
		}
		r.mustBeStorable(t, out.State)
	})
	r.activity.End()
	if len(r.output.Faults) > 0 {
		fault := r.output.Faults[0]
		fault.Kind = in.Address.Record
		return tickio.RecordOutput{Fault: &fault}
	}
	for _, e := range r.farEvents {
		e.value.Payload = bytes.Clone(e.value.Payload)
		out.Letters = append(out.Letters, e.value.Outgoing(0))
	}
	for i, tell := range r.tells {
		if n := tell.value.Notice; i == 0 || n.Order != r.tells[i-1].value.Order {
			n.Order, n.Payload = 0, bytes.Clone(n.Payload)
			out.Tells = append(out.Tells, tickio.RecordTell{Notice: n})
		}
		last := &out.Tells[len(out.Tells)-1]
		last.To = append(last.To, tell.value.To)
	}
	return out
}

// mustBeInSpace makes it a record's fault to read what only a space has.
func (r *region) mustBeInSpace(what string) {
	if r.running != nil {
		panic("a record is in no space, so it cannot read " + what + ": send it the value in its mail")
	}
}

// mustBeStorable makes it the record's fault if what its code has done cannot be kept.
func (r recordRunner) mustBeStorable(t *schema.Type, state []byte) {
	if len(state) > world.MaxMessageBytes {
		panic(fmt.Sprintf("the record takes %d bytes, and the most is %d: share it among more keys", len(state), world.MaxMessageBytes))
	}
	mustBeValid(t.Check(state))
	placed, size := len(r.spawns) > 0, 0
	for _, e := range r.farEvents {
		role := r.rules.Events[e.value.Type].Role
		placed, size = placed || role != world.RoleMail && role != world.RoleReceipt, size+len(e.value.Payload)
	}
	if placed {
		panic("a record has no place, so it cannot spawn, send an event or call a service: send mail to an entity that does")
	}
	if size > maxRecordMail {
		panic(fmt.Sprintf("the record sends %d bytes of mail at once, and the most is %d: send the rest on a timer", size, maxRecordMail))
	}
}
