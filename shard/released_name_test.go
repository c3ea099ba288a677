package shard_test

import (
	"strconv"
	"testing"
)

// A Redis that has no label yet names its world only in the cluster's membership.
func TestReleasedRedisIsRefusedUnderAnotherName(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) {
		cfg := r.restoreRedis()
		stored := cfg.World.Name
		cfg.World.Name = "lyonesse"
		wantNoStart(t, cfg, strconv.Quote(stored), "--rename")
	})
}
