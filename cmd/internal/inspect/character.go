package inspect

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

func characterCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "character",
		Short:   "List, show, change or delete characters, online or offline",
		Example: "list\nget alice\nset alice Gold=100\ndelete alice",
		Args:    cli.NoArguments,
		RunE:    func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(listCharactersCommand(), getCharacterCommand(), setCharacterCommand(), deleteCharacterCommand())
	return c
}

func presence(online bool) string {
	if online {
		return "online"
	}
	return "offline"
}

func listCharactersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List every character, and whether it is online",
		Example: "\n--json",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			all, err := client.Characters(c.Context())
			return report(c, all, err, func(p *page) {
				if len(all) == 0 {
					p.line("There are no characters.")
					return
				}
				rows := [][]any{{"NAME", "STATE", "SPACE"}}
				for _, one := range all {
					rows = append(rows, []any{one.Name, presence(one.Online), one.Space})
				}
				p.table(rows)
			})
		}),
	}
}

func getCharacterCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "get NAME",
		Short:   "Show a character's saved fields as they are now",
		Example: "alice\nalice --json",
		Args:    onePlayer,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
			found, err := client.Character(c.Context(), args[0])
			return report(c, found, err, func(p *page) { p.character(&found) })
		}),
	}
}

func (p *page) character(c *adminapi.Character) {
	p.line("%s", p.paint(bold, cli.Printable(fmt.Sprintf("%s: %s in %s at %s", c.Name, presence(c.Online), c.Space, vector(c.Pos)))))
	if c.Ban != nil {
		p.line("Banned %s.", describeBan(c.Ban))
	}
	if c.Problem != "" {
		p.line("%s", p.paint(red, "It cannot be loaded: "+cli.Printable(c.Problem)))
	}
	p.line("")
	p.table(appendFields([][]any{{"FIELD", "VALUE"}}, "", c.Fields))
}

// appendFields adds a row for each value, under the path that "set" takes.
func appendFields(rows [][]any, prefix string, fields map[string]any) [][]any {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		inner, _ := fields[name].(map[string]any)
		if text := asJSON(fields[name]); len(inner) > 0 && !strings.HasPrefix(text, `{"$`) { // bytes, for one, are a single value
			rows = appendFields(rows, prefix+name+".", inner)
		} else {
			rows = append(rows, []any{prefix + name, text})
		}
	}
	return rows
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it has been read from JSON
	return string(text)
}

func setCharacterCommand() *cobra.Command {
	var request adminapi.PlayerRequest
	var pos []float64
	c := &cobra.Command{
		Use:   "set NAME FIELD=VALUE…",
		Short: "Change saved fields of a character",
		Long: "Change saved fields of a character, all of them or none. FIELD is a path, such as\n" +
			"bag.Items.0.Count. VALUE is JSON, as \"get\" shows it; a text needs no quotes.\n" +
			"A player who is online is logged out and in again, and keeps the connection.",
		Example: "alice Gold=100 Title=Knight\nalice 'bag.Items=[]'\nalice --pos 0,0,0",
		Args: func(c *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" || len(args) == 1 && pos == nil {
				return fmt.Errorf("give a player's name and what to set, as in \"%s alice Gold=100\"", c.CommandPath())
			}
			if pos != nil {
				if request.Pos = new([3]float64); len(pos) != 2 && len(pos) != 3 {
					return fmt.Errorf("--pos takes two or three numbers, not %d; give X,Y or X,Y,Z", len(pos))
				}
				copy(request.Pos[:], pos)
			}
			request.Name, request.Fields = args[0], map[string]string{}
			for _, arg := range args[1:] {
				field, value, is := strings.Cut(arg, "=")
				if _, twice := request.Fields[field]; twice {
					return fmt.Errorf("%q is given twice; keep one", field)
				} else if !is || field == "" {
					return fmt.Errorf("%q is not FIELD=VALUE; write one such as Gold=100, without spaces around the sign", arg)
				}
				request.Fields[field] = value
			}
			return nil
		},
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			after, err := client.ChangeCharacter(c.Context(), adminapi.PathSetCharacter, request)
			return report(c, after, err, func(p *page) {
				rows := [][]any{{"FIELD", "WAS", "IS"}}
				for _, change := range after.Changes {
					rows = append(rows, []any{change.Field, asJSON(change.Before), asJSON(change.After)})
				}
				p.table(rows)
			})
		}),
	}
	c.Flags().Float64SliceVar(&pos, "pos", nil, "move the character within its space, to `X,Y[,Z]`")
	return c
}

func deleteCharacterCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete NAME",
		Short: "Erase a character, and free its name",
		Long: "Kick the player and erase the character. Whoever takes the name next starts\n" +
			"afresh, and inherits no entity, mail or membership. A ban of the name stays.",
		Example: "alice",
		Args:    onePlayer,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
			before, err := client.ChangeCharacter(c.Context(), adminapi.PathDeleteCharacter, adminapi.PlayerRequest{Name: args[0]})
			return report(c, before, err, func(p *page) {
				p.line("%s is deleted. The character had:\n", cli.Printable(before.Name))
				p.table(appendFields([][]any{{"FIELD", "VALUE"}}, "", before.Fields))
			})
		}),
	}
}
