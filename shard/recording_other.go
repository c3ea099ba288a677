//go:build !unix

package shard

import "os"

// isDeleted is never true on Windows, which does not let an open file be deleted.
func isDeleted(*os.File) bool { return false }
