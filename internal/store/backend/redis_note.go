package backend

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
)

const notePrefix, noteSuffix = "redis-", ".json"

// note is what a data folder remembers of a world in Redis. Redis itself cannot tell that it has
// been emptied, and nothing else tells that store.redis has been left out.
type note struct {
	Redis  string `json:"redis"`
	Prefix string `json:"prefix"`
	// Stamp is that of the last write which was known of at the start or the stop.
	Stamp uint64 `json:"stamp"`
}

func (n note) elsewhere(folder string) string {
	return fmt.Sprintf("the data folder %s has served a world that is in Redis at %s under %s*", folder, n.Redis, n.Prefix)
}

// notePath has no address in it, since a Redis may move.
func (s *redisStore) notePath() string {
	return filepath.Join(s.folder, notePrefix+url.QueryEscape(strings.TrimSuffix(s.prefix, ":"))+noteSuffix)
}

// writeNote does not fail a server that has its secrets configured and no folder to write to.
func (s *redisStore) writeNote() {
	n := note{Redis: s.server.addr, Prefix: s.prefix, Stamp: s.stamps.latest()}
	if s.folder == "" || n.Stamp == 0 {
		return
	}
	data, _ := json.Marshal(n) // it holds only a number and text
	if err := atomicfile.Replace(s.notePath(), append(data, '\n')); err != nil {
		s.log.Warn("the next start cannot check that Redis still has this world", "error", err)
	}
}

// readNotes returns those that can be read, by path.
func readNotes(folder string) map[string]note {
	notes := map[string]note{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), notePrefix) || !strings.HasSuffix(entry.Name(), noteSuffix) {
			continue
		}
		var n note
		path := filepath.Join(folder, entry.Name())
		if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &n) == nil && n.Stamp != 0 {
			notes[path] = n
		}
	}
	return notes
}

func removeNotes(notes map[string]note) error {
	for path := range notes {
		if err := os.Remove(path); err != nil {
			return fmt.Errorf("cannot forget the world in Redis: %w; check the data folder's permissions", err)
		}
	}
	return nil
}
