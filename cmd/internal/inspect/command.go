package inspect

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

func commandCommand() *cobra.Command {
	var command adminapi.Command
	c := &cobra.Command{
		Use:   "command NAME JSON",
		Short: "Run one of the game's commands, exactly once",
		Long: "Send one of the game's commands into the world, and print its reply once no\n" +
			"crash can undo it. With the same --key it runs only once, and a repeat prints\n" +
			"the first reply. One for a player who is offline runs at their next login.",
		Example: `grant '{"Item": "sword"}' --to alice --key order-1234` + "\n" + `announce '"Back at noon"'`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "" || !json.Valid([]byte(args[1])) {
				return fmt.Errorf(`give a command's name and its request in JSON, as in: %s grant '{"Item": "sword"}' --to alice`, c.CommandPath())
			}
			if c.Flags().Changed("to") && command.To == "" {
				return errors.New("--to is empty: give a player's name or an entity's id, or leave it out")
			}
			if name, _, hasKey := strings.Cut(command.Record, "/"); c.Flags().Changed("record") && (name == "" || !hasKey || command.To != "") {
				return errors.New("--record takes the kind of a record and its key, in place of --to: give one such as guild/Knights")
			}
			if !c.Flags().Changed("key") {
				command.Key = rand.Text()
			}
			return adminapi.CheckKey(command.Key)
		},
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
			command.Name, command.Request = args[0], json.RawMessage(args[1])
			reply, waiting, err := client.Command(c.Context(), command)
			if refusal, refused := errors.AsType[*adminapi.Refusal](err); err != nil && (!refused || refusal.Status >= http.StatusInternalServerError) {
				return fmt.Errorf("%w; to repeat this command without running it twice, give --key %s", err, command.Key)
			}
			return report(c, reply, err, func(p *page) {
				if waiting {
					p.line("%s is offline, so the command runs at their next login. Repeat it then with --key %s for its reply.", cli.Printable(command.To), command.Key)
				} else {
					p.reply(reply)
				}
			})
		}),
	}
	c.Flags().StringVar(&command.To, "to", "", "the addressee: a player's name or an entity's id, as `KEY`")
	c.Flags().StringVar(&command.Record, "record", "", "the addressee, if it is a record: `NAME/KEY`")
	c.Flags().StringVar(&command.Key, "key", "", "the `IDEMPOTENCY-KEY`; without it, a new one")
	return c
}

func (p *page) reply(reply json.RawMessage) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(reply, &fields) != nil {
		compact, _ := json.Marshal(reply) // the server has written it
		p.line("%s", cli.Printable(string(compact)))
		return
	}
	if len(fields) == 0 {
		p.line("Done.")
		return
	}
	rows := [][]any{{"FIELD", "VALUE"}}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		rows = append(rows, []any{name, string(fields[name])})
	}
	p.table(rows)
}
