package tools

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"runtime/pprof"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"
)

// withProfile gives a command the flag --profile.
func withProfile(c *cobra.Command) *cobra.Command {
	path, run := c.Flags().String("profile", "", "write a CPU profile of this process to a `file`"), c.RunE
	c.RunE = func(c *cobra.Command, args []string) error {
		if *path == "" {
			return run(c, args)
		}
		if err := checkOutput("--profile", *path, "a profile", isProfile); err != nil {
			return err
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

// isProfile reads the whole file, since a compressed backup starts as a profile does.
func isProfile(file io.Reader) bool {
	const largest = 64 << 20
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	data, err := io.ReadAll(io.LimitReader(unpacked, largest))
	if err != nil {
		return false
	}
	parsed, err := profile.ParseUncompressed(data)
	return err == nil && len(parsed.SampleType) > 0
}
