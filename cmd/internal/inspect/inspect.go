// Package inspect has the commands that look into a running server: nodes, regions, handoffs, entities,
// entity and audit, and those that act on it: quarantine, drain, command and those of a game master.
package inspect

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/worldmesh/worldmesh/cmd/internal/top"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

// Commands returns the inspectors, top among them.
func Commands(app *cli.App) []*cobra.Command {
	live := top.Command()
	live.Args = cli.NoArguments
	const main, all = "the main space", "every space"
	commands := []*cobra.Command{
		inSpace(live, main), nodesCommand(), spacesCommand(), inSpace(regionsCommand(), main), inSpace(handoffsCommand(), main), inSpace(entitiesCommand(), all),
		inSpace(entityCommand(), all), inSpace(auditCommand(), all),
		quarantineCommand(), drainCommand(), commandCommand(),
		characterCommand(), kickCommand(), banCommand(), unbanCommand(), bansCommand(),
	}
	for _, c := range commands {
		prepare(c, app, app.Name)
	}
	return commands
}

// prepare gives a command and those under it the admin flags, and completes their examples, which
// are written as the arguments alone.
func prepare(c *cobra.Command, app *cli.App, parent string) {
	path := parent + " " + c.Name()
	var examples []string
	for _, arguments := range strings.Split(c.Example, "\n") {
		examples = append(examples, strings.TrimRight(fmt.Sprintf("  %s %s", path, arguments), " "))
	}
	c.Example = strings.Join(examples, "\n")
	adminapi.AddFlags(c)
	// With a misspelt variable, the command would go to the server at the default address.
	c.PreRunE = func(*cobra.Command, []string) error { return config.CheckVariables(os.Environ(), app.Defaults()) }
	for _, sub := range c.Commands() {
		prepare(sub, app, path)
	}
}

// withClient makes a command's RunE.
func withClient(run func(c *cobra.Command, client *adminapi.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		client := adminapi.FromFlags(c)
		defer client.Close()
		return run(c, client, args)
	}
}

// report prints a server's answer, unless there is an error in its place: as JSON, or as the page that draw makes.
func report(c *cobra.Command, answer any, err error, draw func(*page)) error {
	switch {
	case err != nil:
		return err
	case cli.JSON(c):
		return cli.PrintJSON(c, answer)
	}
	p := newPage(c)
	draw(p)
	return p.print(c)
}

// screen is where output goes. If that is no terminal, it counts as 80 columns and endless rows.
type screen struct {
	columns, rows    int
	terminal, colour bool
}

func screenOf(w io.Writer) screen {
	if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return screen{columns: columns, rows: rows, terminal: true, colour: os.Getenv("NO_COLOR") == ""}
		}
	}
	return screen{columns: 80}
}

// The terminal's codes for styles.
const (
	unstyled = ""
	bold     = "1"
	dim      = "2"
	red      = "31"
	green    = "32"
	yellow   = "33"
	magenta  = "35"
	cyan     = "36"
)

func (s screen) paint(style, text string) string {
	if !s.colour || style == unstyled {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// page is text for people that is put together first and then written at once.
type page struct {
	bytes.Buffer
	screen
}

func newPage(c *cobra.Command) *page { return &page{screen: screenOf(c.OutOrStdout())} }

func (p *page) line(format string, args ...any) { _, _ = fmt.Fprintf(p, format+"\n", args...) }

// table adds aligned rows, whose cells are made printable.
func (p *page) table(rows [][]any) {
	table := cli.NewTable(p)
	for _, row := range rows {
		table.Row(row...)
	}
	_ = table.Flush() // a buffer takes any write
}

func (p *page) print(c *cobra.Command) error {
	_, err := p.WriteTo(c.OutOrStdout())
	return err
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
