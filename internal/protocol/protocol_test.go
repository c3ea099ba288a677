package protocol_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

func TestHeadersAndMotionRoundTripAtEveryMagnitude(t *testing.T) {
	coordinate := rapid.Custom(func(t *rapid.T) int64 {
		return rapid.Int64Range(-1, 1).Draw(t, "sign")<<rapid.IntRange(0, 62).Draw(t, "bits") + rapid.Int64Range(-1, 1).Draw(t, "nudge")
	})
	rapid.Check(t, func(t *rapid.T) {
		point := func() world.Point {
			return world.Point{X: coordinate.Draw(t, "x"), Y: coordinate.Draw(t, "y"), Z: coordinate.Draw(t, "z")}
		}
		want := rapid.Make[protocol.Header]().Draw(t, "header")
		want.Pos, want.Vel, want.Teleports = point(), point(), want.Teleports%8
		if !want.HasInput {
			want.Input = 0
		}
		if !want.HasState {
			want.State = 0
		}
		const longest = world.MaxMaxStep*world.Precision + 1
		var motion protocol.Motion
		move := world.Point{X: want.Pos.X % longest, Y: want.Pos.Y % longest, Z: want.Pos.Z % longest}
		motion.Set(want.Vel.Add(want.Pos), move, want.Yaw)
		data, op := motion.Append(want.Append(nil), &want.Pos), motion.Flags(&want.Pos)
		var got protocol.Header
		r := codec.NewReader(data[1:])
		got.Read(&r)
		if offset, vel, yaw := protocol.ReadMotion(&r, op); r.Finish() != nil || got != want || offset != want.Vel || vel != move || yaw != want.Yaw {
			t.Fatalf("got %+v with the motion %v %v %v, want %+v", got, offset, vel, yaw, want)
		}
	})
}

func TestFramesSkipPaddingAndKeepToTheirLimit(t *testing.T) {
	stream := protocol.AppendFrame(append(protocol.AppendFrame([]byte{0, 0}, []byte("one")), 0), make([]byte, 200))
	r := bufio.NewReader(bytes.NewReader(stream))
	if message, err := protocol.ReadFrame(r, 3); err != nil || string(message) != "one" {
		t.Fatalf("got %q, %v", message, err)
	}
	if _, err := protocol.ReadFrame(r, 199); !errors.Is(err, protocol.ErrTooLong) {
		t.Errorf("a frame over the limit gave %v", err)
	}
	if _, err := protocol.ReadFrame(bufio.NewReader(bytes.NewReader(stream[:4])), 3); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a frame cut short gave %v", err)
	}
}

func TestAHelloIsRefusedWithTheRightCode(t *testing.T) {
	for message, want := range map[string]protocol.Code{
		"": protocol.CodeProtocol, "\x01{": protocol.CodeProtocol, "\x02{}": protocol.CodeProtocol, "\x01{\"version\":3}": protocol.CodeVersion,
		"\x01{\"version\":2,\"guest\":\"a\xff\"}": protocol.CodeProtocol,
	} {
		if _, refusal := protocol.ReadHello([]byte(message)); refusal == nil || refusal.Code != want {
			t.Errorf("%q gave %v, want %v", message, refusal, want)
		}
	}
}
