package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

type handoffFlags struct {
	follow, summary bool
	region          uint32
	query           adminapi.Query
}

func handoffsCommand() *cobra.Command {
	var f handoffFlags
	c := &cobra.Command{
		Use:   "handoffs",
		Short: "Show entities changing regions, live or summed up by border",
		Long: "Show the recent handoffs, follow them live, or sum them up by border.\n\n" +
			"Latency runs from the old owner's sending to the new owner's taking over; for a\n" +
			"teleport it includes the ticks in transit. Each handoff raises the entity's\nepoch by one.",
		Example: "--follow\n--follow --entity alice\n--region 3 --json\n--summary --follow",
		Args:    cli.NoArguments,
		RunE:    withClient(f.run),
	}
	flags := c.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "show handoffs as they happen, or keep the summary fresh, until Ctrl-C")
	flags.BoolVar(&f.summary, "summary", false, "sum up by border: rate, latency and the entities that bounce")
	flags.StringVar(&f.query.Entity, "entity", "", "only the entity with this `ID`, or the player with this name")
	flags.Uint32Var(&f.region, "region", 0, "only into and out of the region with this `ID`")
	flags.IntVarP(&f.query.Limit, "limit", "n", 0, fmt.Sprintf("show the last `N` handoffs (default %d, or none with --follow)", adminapi.DefaultLimit))
	flags.DurationVar(&f.query.Window, "window", adminapi.DefaultWindow, "how far back --summary looks")
	flags.DurationVar(&f.query.Bounce, "bounce", adminapi.DefaultBounce, "how soon a walk back over a border counts as a bounce in --summary")
	return c
}

func (f *handoffFlags) check(c *cobra.Command) error {
	switch given := c.Flags().Changed; {
	case given("entity") && f.query.Entity == "":
		return errors.New("--entity is empty; give an id or a player's name")
	case given("limit") && f.summary:
		return errors.New("--limit does not apply to --summary; use --window")
	case given("limit") && f.query.Limit < 1:
		return errors.New("--limit must be at least 1")
	case (given("window") || given("bounce")) && !f.summary:
		return errors.New("--window and --bounce shape the summary; add --summary")
	case f.query.Window <= 0 || f.query.Bounce <= 0:
		return errors.New("--window and --bounce must be above 0, such as 30s")
	}
	return nil
}

func (f *handoffFlags) run(c *cobra.Command, client *adminapi.Client, _ []string) error {
	if err := f.check(c); err != nil {
		return err
	}
	if c.Flags().Changed("region") {
		f.query.Region = new(grid.RegionID(f.region))
	}
	var err error
	switch {
	case f.summary:
		err = summarise(c, client, f.query, f.follow)
	case f.follow:
		err = follow(c, client, f.query)
	default:
		err = listRecent(c, client, f.query)
	}
	if f.follow && errors.Is(c.Context().Err(), context.Canceled) {
		return nil // Ctrl-C is how following is meant to end
	}
	return err
}

// scope puts a query's filters into words that follow "handoffs".
func scope(q adminapi.Query) string {
	var words string
	if q.Entity != "" {
		words += " of " + cli.Printable(q.Entity)
	}
	if q.Region != nil {
		words += fmt.Sprintf(" into or out of region %d", *q.Region)
	}
	return words
}

func listRecent(c *cobra.Command, client *adminapi.Client, q adminapi.Query) error {
	handoffs, err := client.Handoffs(c.Context(), q)
	if err != nil {
		return err
	}
	if len(handoffs) == 0 {
		cli.Progress(c, "There have been no recent handoffs%s. Wait for one with --follow.", scope(q))
	}
	out := feed{page: newPage(c), command: c}
	for i := range handoffs {
		if err := out.show(&handoffs[i]); err != nil {
			return err
		}
	}
	return nil
}

// follow carries on where it was when the connection is lost, the world recovered or the server restarted.
func follow(c *cobra.Command, client *adminapi.Client, q adminapi.Query) error {
	out, link := feed{page: newPage(c), command: c}, outage{command: c}
	for q.After = adminapi.FromNow; ; {
		var unwritable error
		// Events wait for the position after them, or a broken stream would have them shown twice.
		var pending []adminapi.Event
		err := client.Follow(c.Context(), q,
			func() {
				link.connected()
				cli.Progress(c, "Following handoffs%s. Ctrl-C stops.", scope(q))
			},
			func(event adminapi.Event) error {
				if event.Position == "" {
					pending = append(pending, event)
					return nil
				}
				unwritable = out.showAll(pending)
				q.After, pending = event.Position, pending[:0]
				return unwritable
			})
		if unwritable != nil || !link.outlast(err) {
			return err
		}
	}
}

// feed prints handoffs one at a time.
type feed struct {
	*page
	command *cobra.Command
	shown   int
}

func (f *feed) showAll(events []adminapi.Event) error {
	for _, event := range events {
		if event.Handoff == nil {
			cli.Progress(f.command, "… %s went by too fast to be shown; try --summary", count(int(event.Missed), "handoff", "handoffs"))
		} else if err := f.show(event.Handoff); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) show(h *adminapi.Handoff) error {
	if cli.JSON(f.command) {
		return cli.PrintJSON(f.command, h)
	}
	// On a terminal the heading comes again before it scrolls away.
	if f.shown == 0 || f.rows > 10 && f.shown%(f.rows-2) == 0 {
		f.handoffHeading()
	}
	f.shown++
	f.handoff(h)
	return f.print(f.command)
}

// wideColumns is the screen that has room for where each handoff happened.
const wideColumns = 100

func (p *page) handoffHeading() {
	heading := fmt.Sprintf("%-8s %10s %s %-10s%7s %5s  ", "TIME", "TICK", "FROM → TO ", "REASON", "LATENCY", "EPOCH")
	if p.columns >= wideColumns {
		heading += fmt.Sprintf("%8s %8s  ", "X", "Y")
	}
	p.line("%s", p.paint(bold, heading+"WHO"))
}

// handoff adds a line of fixed columns. Names are last, where their width disturbs nothing.
func (p *page) handoff(h *adminapi.Handoff) {
	reason, name, place, nodes := unstyled, unstyled, "", ""
	if h.Reason != handoff.Walked {
		reason = magenta
	}
	if h.Player != "" {
		name = cyan
	}
	if h.FromNode != h.ToNode {
		nodes = p.paint(dim, cli.Printable(fmt.Sprintf("  (node %s → %s)", h.FromNode, h.ToNode)))
	}
	if p.columns >= wideColumns {
		place = p.paint(dim, fmt.Sprintf("%8.0f %8.0f  ", h.X, h.Y))
	}
	p.line("%s %s %s%7s %5d  %s%s%s",
		p.paint(dim, fmt.Sprintf("%s %10d", h.Time.Local().Format(time.TimeOnly), h.Tick)),
		p.paint(bold, fmt.Sprintf("%4d → %-3d", h.From, h.To)),
		p.paint(reason, fmt.Sprintf("%-10s", cli.Printable(string(h.Reason)))),
		chart.Latency(h.LatencyMicros), h.Epoch, place, p.paint(name, chart.Who(h.Entity, h.Kind, h.Player)), nodes)
}
