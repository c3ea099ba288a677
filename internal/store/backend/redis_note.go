package backend

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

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
	n := note{Redis: s.server.addr, Prefix: s.prefix, Stamp: s.stamps.latest(s.home().index)}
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

var (
	labelScript = newScript(luaVerified + `return redis.call('HSET', history, 'world', ARGV[1], 'secret', ARGV[2])`)
	// sweepScript clears away what processes that are long gone have left.
	sweepScript = newScript(luaVerified + `
local fields, oldest = redis.call('HKEYS', history), (tonumber(redis.call('HGET', history, 'written')) or 0) - stampMicros
for _, field in ipairs(fields) do
  local id = field:match('^writer:(%x+)') or field:match('^seen:(%x+)')
  if id and (tonumber(redis.call('HGET', history, 'writer:' .. id)) or 0) < oldest then redis.call('HDEL', history, field) end
end
return 1
`)
)

func (s *redisStore) Label(ctx context.Context) (Label, error) {
	fields, err := s.home().readHash(ctx, s.home().historyKey())
	if label := (Label{World: fields["world"], Secret: fields["secret"]}); err != nil || label.World != "" {
		return label, s.server.failed("read the world's name", err)
	}
	// A world that has no label yet may be named in its cluster's roll.
	if saved, err := s.hasCheckpoint(ctx); !saved {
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
	err := s.eachSlot(func(slot *redisSlot) error { return slot.do(ctx, sweepScript.with(nil)).Err() })
	if err == nil {
		err = s.home().do(ctx, labelScript.with(nil, label.World, label.Secret)).Err()
	}
	if err != nil {
		return s.server.failed("store the world's name", err)
	}
	s.labelled.Store(true)
	s.writeNote()
	return nil
}
