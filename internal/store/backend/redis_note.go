package backend

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/store"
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

// labelScript runs once for each process, so it also clears away the stamps of those long gone.
var labelScript = redis.NewScript(luaVerified + `
redis.call('HSET', history, 'world', ARGV[1], 'secret', ARGV[2])
local fields, oldest = redis.call('HGETALL', history), (tonumber(redis.call('HGET', history, 'written')) or 0) - stampMicros
for i = 1, #fields, 2 do
  if fields[i]:match('^writer:') and (tonumber(fields[i + 1]) or 0) < oldest then redis.call('HDEL', history, fields[i]) end
end
return 1
`)

func (s *redisStore) Label(ctx context.Context) (Label, error) {
	fields, err := s.client.HGetAll(ctx, s.historyKey()).Result()
	if label := (Label{World: fields["world"], Secret: fields["secret"]}); err != nil || label.World != "" {
		return label, s.server.failed("read the world's name", err)
	}
	// A world that has no label yet may be named in its cluster's roll.
	if saved, err := s.client.Exists(ctx, s.checkpointKey()).Result(); saved == 0 {
		return Label{}, s.server.failed("read the world's name", err)
	}
	record, _, _ := s.ReadMembership(ctx) // whatever claims the world reports a damaged one
	var cluster struct {
		store.WorldLease
		World map[string]string `json:"world"`
	}
	if json.Unmarshal(record.Data, &cluster) == nil && cluster.WorldLease == record.WorldLease {
		return Label{World: cluster.World["world.name"]}, nil
	}
	return Label{}, nil
}

func (s *redisStore) SetLabel(ctx context.Context, label Label) error {
	if err := labelScript.Run(ctx, s.client, []string{s.historyKey()}, label.World, label.Secret, s.stamps.String()).Err(); err != nil {
		return s.server.failed("store the world's name", err)
	}
	s.labelled.Store(true)
	s.writeNote()
	return nil
}
