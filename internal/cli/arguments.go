package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// MostPlayers bounds the flags that count simulated players, so that a slip gets a refusal rather
// than all of the machine's memory.
const MostPlayers = 1_000_000

// NoArguments is cobra.NoArgs with a remedy.
func NoArguments(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var commands []string
	for _, sub := range c.Commands() {
		if sub.IsAvailableCommand() {
			commands = append(commands, sub.Name())
		}
	}
	if last := len(commands) - 1; last > 0 {
		return fmt.Errorf("%q has no command %q: use %s or %s", c.CommandPath(), args[0], strings.Join(commands[:last], ", "), commands[last])
	}
	return fmt.Errorf("%q takes only flags, and %q is none: see \"%[1]s --help\"", c.CommandPath(), args[0])
}

// OneArgument is cobra.ExactArgs(1) with a remedy. what is the argument in words.
func OneArgument(what, example string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("give %s, as in \"%s %s\"; quote what has spaces", what, c.CommandPath(), example)
		}
		return nil
	}
}
