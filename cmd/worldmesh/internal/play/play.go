// Package play is the reference game's web page. Its source is in src, and `make web` builds dist.
package play

import (
	"embed"
	"io/fs"
)

//go:embed dist
var built embed.FS

// Page returns the page's files.
func Page() fs.FS {
	page, _ := fs.Sub(built, "dist") // only an invalid name fails
	return page
}
