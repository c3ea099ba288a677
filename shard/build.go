package shard

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

// identifyBuild returns a name for all that a replay depends on: the executable, the world's settings
// and the game's. Only a process with the same one may replay this one's journal.
func identifyBuild(identity membership.Identity, game any) (string, error) {
	executable, err := hashExecutable()
	if err != nil {
		return "", fmt.Errorf("cannot tell which build this is, which its journal must say: %w; let the server read its own executable", err)
	}
	text, _ := json.Marshal([]any{executable, identity, config.ExportGame(game)}) // numbers and text
	return fmt.Sprintf("%016x", xxhash.Sum64(text)), nil
}

var hashExecutable = sync.OnceValues(func() (uint64, error) {
	path, err := os.Executable()
	if err != nil {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	hash := xxhash.New()
	_, err = io.Copy(hash, file)
	return hash.Sum64(), err
})
