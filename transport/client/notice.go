package client

import (
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Notice is something that an entity told its viewers or this player. It never changes, so
// a handler may keep it or pass it to another goroutine.
type Notice struct {
	Name string
	// Source is zero if code without an entity sent it. A reliable notice is delivered even if its
	// source is not in view.
	Source ID
	Tick   Tick
	Record
}

// notices holds reliable notices, which travel apart from snapshots, until the view has caught
// up with them.
type notices struct {
	held []Notice
	// reached is the tick up to which the view has all that the server sends before a notice.
	reached Tick
}

// holdTicks is the longest that a notice waits for the spawn of its source.
const holdTicks = 30

// receiveMessage applies a message from the stream, after the first welcome.
// An error means that the server does not speak the protocol.
func (r *Replica) receiveMessage(message []byte) error {
	r.stats.Bytes += len(message)
	if len(message) == 0 {
		return nil
	}
	switch message[0] {
	case protocol.WelcomeMessage:
		return r.restart(message)
	case protocol.TakenMessage:
		return r.confirmReliable(message[1:])
	case protocol.NoticeMessage:
		return r.receiveNotice(message[1:])
	case protocol.StateMessage:
		return r.receiveState(message[1:])
	case protocol.RefusedMessage:
		r.game.report(fmt.Errorf("the server has dropped an input: %q", message[1:]))
	}
	return nil // any other is of a later server
}

func (r *Replica) receiveNotice(body []byte) error {
	tick, raw, err := protocol.ReadNotice(body)
	var notice Notice
	if err == nil {
		notice, err = r.decodeNotice(int(raw.Type), raw.Payload)
	}
	if err != nil {
		return fmt.Errorf("reading a notice: %w", err)
	}
	notice.Source, notice.Tick = raw.Source, protocol.NearestTick(r.tick, tick)
	r.notices.held = append(r.notices.held, notice)
	r.releaseNotices()
	return nil
}

func (r *Replica) decodeNotice(number int, payload []byte) (Notice, error) {
	if number == world.RelayNotice || number > len(r.world.Notices) {
		return Notice{}, fmt.Errorf("there is no notice %d", number)
	}
	message, in := &r.world.Notices[number-1], codec.NewReader(payload)
	data := message.Type.ReadWire(&in, nil, world.MaxMessageBytes)
	return Notice{Name: message.Name, Record: recordOf(&r.game.notices[number-1], data)}, in.Finish()
}

// hearNotice delivers the content of a notice block.
func (r *Replica) hearNotice(source *Entity, tick Tick, content []byte) error {
	if len(content) == 0 {
		return codec.ErrTruncated
	}
	if content[0] == world.RelayNotice {
		r.relayed(source, content[1:])
		return nil
	}
	notice, err := r.decodeNotice(int(content[0]), content[1:])
	if err == nil {
		notice.Source, notice.Tick = source.ID, tick
		r.deliver([]Notice{notice})
	}
	return err
}

// releaseNotices delivers, in order, those whose tick the view has reached. If snapshots have
// been lost or cut short, a notice also waits a while for its source to appear.
func (r *Replica) releaseNotices() {
	n := slices.IndexFunc(r.notices.held, func(n Notice) bool {
		awaited := n.Source != 0 && r.byID[n.Source] == nil && !r.calm() && r.tick < n.Tick+holdTicks
		return n.Tick > r.notices.reached || awaited
	})
	if n < 0 {
		n = len(r.notices.held)
	}
	r.release(n)
}

// releaseNoticesOf delivers the notices of a despawning entity while it is still in view.
func (r *Replica) releaseNoticesOf(e *Entity) {
	n := len(r.notices.held)
	for n > 0 && (r.notices.held[n-1].Source != e.ID || r.notices.held[n-1].Tick > r.tick) {
		n--
	}
	r.release(n)
}

func (r *Replica) release(n int) {
	due := r.notices.held[:n]
	r.notices.held = r.notices.held[n:]
	r.deliver(due)
}

func (r *Replica) deliver(notices []Notice) {
	for i := 0; r.handlers.Notice != nil && i < len(notices); i++ {
		r.noticed(notices[i])
	}
}
