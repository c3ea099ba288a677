// Package launch is what "serve" gives a shard beside the game and the configuration.
package launch

import (
	"io"
	"io/fs"
)

// Extras may all be left out. They are a plain value.
type Extras struct {
	// Page is the game's own web page, for /play/ on the admin address. Its files need no admin token.
	Page fs.FS
	// Record is the new file to record the world in, and Game then points at the [game] section.
	Record string
	Game   any
	// LogDropped, if not nil, counts the lines of the log that were lost because nobody read them.
	LogDropped func() uint64
	// CreateRecording stands in for the disk, in tests.
	CreateRecording func(path string) (io.WriteCloser, error)
}
