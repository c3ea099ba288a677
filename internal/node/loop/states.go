package loop

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
)

// States is the table of a state machine: for each state, those that may follow it.
type States[S ~string] map[S][]S

// Move changes a state, and logs that at the debug level. A move that the table lacks is a bug in
// the server, which would go on to lose or double something, so it panics.
func (t States[S]) Move(state *S, next S, log *slog.Logger, machine string, attrs ...any) {
	if !slices.Contains(t[*state], next) {
		panic(fmt.Sprintf("%s %v: no move leads from %q to %q", machine, attrs, *state, next))
	}
	if *state = next; log.Enabled(context.Background(), slog.LevelDebug) {
		log.Debug(machine+": "+string(next), attrs...)
	}
}
