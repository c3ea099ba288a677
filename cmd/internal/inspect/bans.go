package inspect

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

var onePlayer = cli.OneArgument("one player's name", "alice")

// act makes the RunE of a command that sends a request about the player in its argument.
func act(path string, request *adminapi.PlayerRequest, draw func(p *page, name string, done *adminapi.Action)) func(*cobra.Command, []string) error {
	return withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
		request.Name = args[0]
		done, err := client.Act(c.Context(), path, *request)
		return report(c, done, err, func(p *page) { draw(p, cli.Printable(done.Name), &done) })
	})
}

func kickCommand() *cobra.Command {
	var request adminapi.PlayerRequest
	c := &cobra.Command{
		Use:   "kick NAME",
		Short: "Take a player out of the world at once",
		Long: "Take a player's avatar out of the world at once, save it, and end their session.\n" +
			"Their client does not reconnect by itself, but they may log in again.",
		Example: `alice --reason "Stop blocking the bridge"`,
		Args:    onePlayer,
		RunE: act(adminapi.PathKick, &request, func(p *page, name string, done *adminapi.Action) {
			if done.WasOnline {
				p.line("%s is out of the world.", name)
			} else {
				p.line("%s was offline, and has no session to resume.", name)
			}
		}),
	}
	c.Flags().StringVar(&request.Reason, "reason", "", "the `TEXT` that the player is told")
	return c
}

func banCommand() *cobra.Command {
	var request adminapi.PlayerRequest
	var length time.Duration
	c := &cobra.Command{
		Use:     "ban NAME",
		Short:   "Kick a player, and keep them out",
		Long:    "Kick a player, and refuse their logins on every node until the ban ends. It\nreplaces any earlier ban of that name.",
		Example: `alice --reason "Speed hack" --for 24h`,
		Args: func(c *cobra.Command, args []string) error {
			if c.Flags().Changed("for") {
				if request.For = length.String(); length <= 0 {
					return errors.New("--for must be above 0, such as 24h; leave it out for a ban without an end")
				}
			}
			return onePlayer(c, args)
		},
		RunE: act(adminapi.PathBan, &request, func(p *page, name string, done *adminapi.Action) {
			if p.line("%s is banned %s.", name, describeBan(done.Ban)); done.WasOnline {
				p.line("Their avatar is out of the world.")
			}
			if done.Replaced != nil {
				p.line("That replaces a ban %s.", describeBan(done.Replaced))
			}
		}),
	}
	c.Flags().StringVar(&request.Reason, "reason", "", "the `TEXT` that the player is told")
	c.Flags().DurationVar(&length, "for", 0, "how long the ban lasts, such as 24h; without it, until \"unban\"")
	c.Flags().BoolVar(&request.Force, "force", false, "ban a name even if it has no character")
	return c
}

func unbanCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unban NAME",
		Short:   "Lift a player's ban",
		Example: "alice",
		Args:    onePlayer,
		RunE: act(adminapi.PathUnban, &adminapi.PlayerRequest{}, func(p *page, name string, done *adminapi.Action) {
			if done.Replaced == nil {
				p.line("%s was not banned.", name)
			} else {
				p.line("%s may log in again. The ban was %s.", name, describeBan(done.Replaced))
			}
		}),
	}
}

func bansCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "bans",
		Short:   "List the bans that are in force",
		Example: "\n--json",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			bans, err := client.Bans(c.Context())
			return report(c, bans, err, func(p *page) {
				if len(bans) == 0 {
					p.line("Nobody is banned.")
					return
				}
				rows := [][]any{{"NAME", "SINCE", "UNTIL", "REASON"}}
				for _, ban := range bans {
					rows = append(rows, []any{ban.Name, moment(ban.Since), cmp.Or(moment(ban.Until), "-"), ban.Reason})
				}
				p.table(rows)
			})
		}),
	}
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04 MST")
}

// describeBan returns words that follow "banned".
func describeBan(ban *adminapi.Ban) string {
	words := "without an end"
	if !ban.Until.IsZero() {
		words = "until " + moment(ban.Until)
	}
	if ban.Reason != "" {
		words += " (" + cli.Printable(ban.Reason) + ")"
	}
	return words
}
