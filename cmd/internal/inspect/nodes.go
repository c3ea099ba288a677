package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

const notAnswering = "not answering"

func nodesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "nodes",
		Short: "List the nodes of the cluster, with their load and addresses",
		Long: "List the nodes of the cluster, with their load and addresses.\n\n" +
			"Players are the avatars in a node's regions, and connections the clients that\n" +
			"it talks to. Load is that of its regions added up: 100% fills one core.",
		Example: "\n--admin 10.0.0.5:7780 --json",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			nodes, err := client.Nodes(c.Context())
			return report(c, nodes, err, func(p *page) { p.nodes(nodes) })
		}),
	}
}

// nodes takes two tables, to fit 80 columns.
func (p *page) nodes(nodes []adminapi.Node) {
	loads := [][]any{{"NODE", "REGIONS", "ENTITIES", "PLAYERS", "CONNECTIONS", "TICK", "LOAD", "UPTIME"}}
	addresses := [][]any{{"NODE", "PLAYERS' ADDRESS", "ADMIN", "PEER", "ROLE"}}
	for _, n := range nodes {
		role := "member"
		if n.Leader {
			role = "leader"
		}
		if n.Answering {
			loads = append(loads, []any{n.Name, n.Regions, n.Entities, n.Players, n.Connections, n.Tick, chart.Percent(n.Load), uptime(n.UptimeSeconds)})
		} else {
			loads = append(loads, []any{n.Name, n.Regions, "-", "-", "-", "-", "-", notAnswering})
		}
		addresses = append(addresses, []any{n.Name, cmp.Or(n.Address, "-"), cmp.Or(n.Admin, "-"), cmp.Or(n.Peer, "-"), role})
	}
	p.table(loads)
	p.line("")
	p.table(addresses)
	if slices.ContainsFunc(nodes, func(n adminapi.Node) bool { return !n.Answering }) {
		p.line("\n%s", p.paint(red, "The world waits for a silent node, and removes it after cluster.failure_timeout."))
	}
}

func uptime(seconds float64) string {
	switch d := time.Duration(seconds) * time.Second; {
	case d < time.Hour:
		return d.String()
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%02dh", d/(24*time.Hour), d%(24*time.Hour)/time.Hour)
	}
}

func drainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "drain",
		Short: "Move a node's regions and players to the others, and stop it",
		Long: "Move the regions and players of the node at --admin to the other nodes, while\n" +
			"they play. The node then leaves the cluster and exits. SIGTERM does the same.\n\n" +
			"Interrupting this command does not stop the drain.",
		Example: "--admin 10.0.0.5:7780",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			drained, err := client.Drain(c.Context())
			return report(c, drained, err, func(p *page) {
				p.line("Node %s was drained in %.1f s, and is exiting.", cli.Printable(drained.Node), drained.Seconds)
			})
		}),
	}
}
