package cmd

import (
	"bytes"
	"io"
	"log"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/output"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

const (
	// lastLinesTime is how long a server that has saved and stopped lets its last lines get out.
	lastLinesTime = 2 * time.Second
	// fatalLineTime is the same for a line of package log, which may be that of log.Fatal.
	fatalLineTime = 20 * time.Millisecond
)

// openLog puts a queue in front of standard error, for the server's log, for what the game and
// libraries give to package log, and for the command's error. Main flushes it.
func openLog(c *cobra.Command, cfg config.Log) (*slog.Logger, *output.Queue) {
	queue := output.NewQueue(c.ErrOrStderr(), func(dropped uint64) []byte {
		var line bytes.Buffer
		newLog(&line, cfg).Error("lines of the log were dropped here, because standard error did not take them", "lines", dropped)
		return line.Bytes()
	})
	c.SetErr(queue)
	log.SetOutput(flushing{queue})
	return newLog(queue, cfg), queue
}

type flushing struct{ *output.Queue }

func (f flushing) Write(line []byte) (int, error) {
	defer f.Flush(fatalLineTime)
	return f.Queue.Write(line)
}

// flush lets the lines of a command that has a queue get out.
func flush(stderr io.Writer) {
	if queue, ok := stderr.(*output.Queue); ok {
		queue.Flush(lastLinesTime)
	}
}

func newLog(w io.Writer, cfg config.Log) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cfg.Level)) // the configuration allows only slog's own names
	if cfg.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}
