package inspect

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
)

const (
	// longestOutage is how long a command that follows waits for its server to come back.
	longestOutage = time.Minute
	retryEvery    = 250 * time.Millisecond
)

// outage lets a command that follows a server outlast a recovery or a restart.
type outage struct {
	command *cobra.Command
	worked  bool
	began   time.Time
}

func (o *outage) connected() { o.worked, o.began = true, time.Time{} }

// outlast reports whether to try again, after a pause. What has never worked is a mistake, not an outage.
func (o *outage) outlast(err error) bool {
	ctx := o.command.Context()
	if !o.worked || ctx.Err() != nil {
		return false
	}
	if o.began.IsZero() {
		o.began = time.Now()
		cause, _, _ := strings.Cut(err.Error(), ";") // the remedy is for a command that has ended
		cli.Progress(o.command, "… interrupted: %s. Trying again for %.0f s; after a recovery, ticks go back.",
			cli.Printable(cause), longestOutage.Seconds())
	}
	return cli.Pause(ctx, retryEvery) && time.Since(o.began) < longestOutage
}
