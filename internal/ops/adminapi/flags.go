package adminapi

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/ops/config"
)

// The server reads the same variables, so one environment serves both ends.
const (
	addressVariable = "WORLDMESH_ADMIN_LISTEN"
	tokenVariable   = "WORLDMESH_ADMIN_TOKEN"
	dataVariable    = "WORLDMESH_STORE_DATA"
)

// AddFlags adds --admin, --admin-token and --data, which FromFlags reads.
func AddFlags(c *cobra.Command) {
	c.Flags().String("admin", config.Default().Admin.Listen, "the server's admin address, as `HOST:PORT`; or set $"+addressVariable)
	c.Flags().String("admin-token", "", "the server's admin `token`, if admin.token is set; or set $"+tokenVariable)
	c.Flags().String("data", config.Default().Store.Data, "the server's data `folder`, to find its generated admin token if it runs as another user")
}

// AddSpaceFlag adds --space, which FromFlags reads too. without is what the command is about otherwise.
func AddSpaceFlag(c *cobra.Command, without string) {
	c.Flags().String("space", "", "the map or instance, as `NAME[/KEY]`; without it, "+without)
}

// FromFlags returns a client for the server that the flags or the environment name.
func FromFlags(c *cobra.Command) *Client {
	setting := func(name, variable string) string {
		flag := c.Flags().Lookup(name)
		if flag.Changed {
			return flag.Value.String()
		}
		return cmp.Or(os.Getenv(variable), flag.DefValue)
	}
	space, _ := c.Flags().GetString("space") // not every command has it
	return NewClient(setting("admin", addressVariable), setting("admin-token", tokenVariable)).WithData(setting("data", dataVariable)).InSpace(space)
}
