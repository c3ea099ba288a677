package cmd

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/worldmesh/worldmesh/internal/cli"
)

// addCompletionCommand adds cobra's own, but has it refuse a shell that it does not know.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	c, _, _ := root.Find([]string{"completion"}) // it has just been added
	c.Args, c.RunE = cli.NoArguments, func(c *cobra.Command, _ []string) error { return c.Help() }
	c.Example = "  " + root.Name() + " completion bash"
}

// withCompletions has shells complete what the help already says: a flag whose value is called
// `file` or `folder` takes one, `a|b` is a choice, and so is FILE in a command's usage.
// For all else a shell offers nothing, where it would otherwise offer files.
func withCompletions(c *cobra.Command) *cobra.Command {
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		// It fails only for a flag that has a completion of its own.
		_ = c.RegisterFlagCompletionFunc(f.Name, flagCompletion(f))
	})
	if c.ValidArgsFunction == nil && !strings.HasSuffix(strings.TrimSuffix(c.Use, "..."), " FILE") {
		c.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, sub := range c.Commands() {
		withCompletions(sub)
	}
	return c
}

func flagCompletion(f *pflag.Flag) cobra.CompletionFunc {
	switch value, _ := pflag.UnquoteUsage(f); {
	case strings.Contains(value, "|"):
		return cobra.FixedCompletions(strings.Split(value, "|"), cobra.ShellCompDirectiveNoFileComp)
	case value == "file":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case value == "folder":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	}
	return cobra.NoFileCompletions
}
