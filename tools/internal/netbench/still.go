package netbench

import (
	"context"
	"reflect"

	"github.com/worldmesh/worldmesh/tools/bot"
)

// Still is what the same players cost when they have let go of the controls.
type Still struct {
	CPUMicros float64 `json:"cpu_us_per_player_tick"`
	// Share is that as a part of what a moving player costs.
	Share      float64 `json:"cpu_share"`
	PacketsIn  float64 `json:"packets_in_per_player_tick"`
	PacketsOut float64 `json:"packets_out_per_player_tick"`
	SnapshotHz float64 `json:"snapshot_hz"`
}

// addStill measures another server, whose bots stand still.
func (r *Result) addStill(ctx context.Context, options Options) error {
	options.ProfileFile = ""
	newBrain := options.Bots.NewBrain
	options.Bots.NewBrain = func() bot.Brain {
		brain := newBrain()
		return bot.Func(func(t *bot.Turn) {
			turn := *t
			turn.Hands = stillHands{t.Hands}
			brain.Think(&turn)
		})
	}
	still, err := measureServer(ctx, &options)
	if err != nil {
		return err
	}
	r.Still = &Still{still.CPUMicros, round(still.CPUMicros / r.CPUMicros), still.PacketsIn, still.PacketsOut, still.SnapshotHz}
	if r.Problem == "" {
		r.Problem = still.Problem
	}
	return nil
}

// stillHands still give the client library an input on every tick, as a real game does, but its zero value.
type stillHands struct{ hands bot.Hands }

func (h stillHands) Hold(input string, value any) {
	h.hands.Hold(input, reflect.Zero(reflect.Indirect(reflect.ValueOf(value)).Type()).Interface())
}

func (stillHands) Send(string, any) {}
