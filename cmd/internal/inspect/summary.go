package inspect

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

const refreshEvery = time.Second

func summarise(c *cobra.Command, client *adminapi.Client, q adminapi.Query, following bool) error {
	link := outage{command: c}
	for first := true; ; first = false {
		summary, err := client.Summary(c.Context(), q)
		if err != nil && link.outlast(err) {
			continue
		} else if err != nil {
			return err
		}
		link.connected()
		switch p := newPage(c); {
		case cli.JSON(c):
			err = cli.PrintJSON(c, summary)
		case following && p.terminal:
			p.summary(&summary, q, p.rows-1)
			_, err = fmt.Fprint(c.OutOrStdout(), overwriting(p.String(), first))
		default:
			if !first {
				p.line("")
			}
			p.summary(&summary, q, math.MaxInt)
			err = p.print(c)
		}
		if err != nil || !following || !cli.Pause(c.Context(), refreshEvery) {
			return err
		}
	}
}

// overwriting returns text as it replaces a screen without flicker: from the top, wiping the rest
// of each line and then all below.
func overwriting(text string, first bool) string {
	text = "\x1b[H" + strings.ReplaceAll(text, "\n", "\x1b[K\n") + "\x1b[J"
	if first {
		return "\x1b[2J" + text
	}
	return text
}

// summary leaves out the quietest borders and bouncers if it would take more than rows.
func (p *page) summary(s *adminapi.Summary, q adminapi.Query, rows int) {
	span := time.Duration(s.Seconds * float64(time.Second)).Round(100 * time.Millisecond)
	if s.Count == 0 {
		p.line("No handoffs%s in the last %s.", scope(q), span)
		return
	}
	p.line("%s", p.paint(bold, fmt.Sprintf("%s%s in the last %s: %s a second", count(s.Count, "handoff", "handoffs"), scope(q), span, rate(s.PerSecond))))
	if s.BetweenNodes > 0 {
		p.line("%d of them went from one node to another.", s.BetweenNodes)
		rows--
	}
	if s.Rebalanced > 0 {
		p.line("%d of them were caused by changes of layout.", s.Rebalanced)
		rows--
	}
	if s.Untraced > 0 {
		p.line("%d more since the server started came too fast to be traced.", s.Untraced)
	}
	const otherRows = 9
	room := max(rows-otherRows, 2)
	bouncers := min(len(s.Bouncers), max(room/3, room-len(s.Borders)))
	p.line("")
	p.borders(s.Borders, room-bouncers)
	p.line("")
	p.bouncers(s, bouncers)
}

func (p *page) borders(borders []adminapi.Border, limit int) {
	rows := [][]any{{"BORDER", "COUNT", "→", "←", "PER SEC", "P50", "P99", "BOUNCES", "SHARE"}}
	most := 0
	for _, b := range borders {
		if b.Reason != handoff.Rebalanced {
			most = max(most, b.Count)
		}
	}
	for _, b := range borders[:min(len(borders), limit)] {
		name, share := fmt.Sprintf("%d ↔ %d", b.A, b.B), ""
		if b.Reason != handoff.Rebalanced {
			share = bar(b.Count, most)
		}
		if b.Reason != handoff.Walked {
			name += " " + string(b.Reason)
		}
		rows = append(rows, []any{
			name, b.Count, b.AToB, b.BToA, rate(b.PerSecond), chart.Latency(b.Latency.P50), chart.Latency(b.Latency.P99), b.Bounces, share,
		})
	}
	p.table(rows)
	if len(borders) > limit {
		p.line("… and %d quieter", len(borders)-limit)
	}
}

func (p *page) bouncers(s *adminapi.Summary, limit int) {
	within := time.Duration(s.BounceSeconds * float64(time.Second))
	if s.Bouncing == 0 {
		p.line("Nothing bounced (walked back over a border within %s).", within)
		return
	}
	p.line("%s", p.paint(bold, fmt.Sprintf("%s bounced (walked back over a border within %s)", count(s.Bouncing, "entity", "entities"), within)))
	rows := [][]any{{"BOUNCES", "BORDER", "WHO"}}
	for _, b := range s.Bouncers[:limit] {
		rows = append(rows, []any{b.Bounces, fmt.Sprintf("%d ↔ %d", b.A, b.B), chart.Who(b.Entity, b.Kind, b.Player)})
	}
	p.table(rows)
	if s.Bouncing > limit {
		p.line("… and %d more", s.Bouncing-limit)
	}
}

func rate(perSecond float64) string {
	if perSecond < 1 {
		return fmt.Sprintf("%.2f", perSecond)
	}
	return fmt.Sprintf("%.1f", perSecond)
}

// bar shows n as a part of most, in eighths of a character.
func bar(n, most int) string {
	const width = 7
	eighths := min(max(8*width*n/max(most, 1), 1), 8*width)
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
