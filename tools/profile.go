package tools

import (
	"errors"
	"os"
	"runtime/pprof"

	"github.com/spf13/cobra"
)

// withProfile gives a command the flag --profile.
func withProfile(c *cobra.Command) *cobra.Command {
	path, run := c.Flags().String("profile", "", "write a CPU profile of this process to a `file`"), c.RunE
	c.RunE = func(c *cobra.Command, args []string) error {
		if *path == "" {
			return run(c, args)
		}
		file, err := os.Create(*path)
		if err != nil {
			return err
		}
		if err = pprof.StartCPUProfile(file); err == nil {
			err = run(c, args)
			pprof.StopCPUProfile()
		}
		return errors.Join(err, file.Close())
	}
	return c
}
