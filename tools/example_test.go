package tools_test

import (
	"fmt"

	"github.com/worldmesh/worldmesh/internal/cli"
)

// This is how package cmd gets the tools for a game.
func Example() {
	for _, command := range cli.ToolCommands(&cli.App{Name: "stroll"}) {
		fmt.Println("stroll", command.Name())
	}
	// Output:
	// stroll bots
	// stroll sim
	// stroll replay
	// stroll bench
}
