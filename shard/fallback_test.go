package shard_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestDamagedLastCheckpointOfACleanStopLosesNothing(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	s := start(t, cfg)
	ann := s.guest("ann")
	s.awaitCheckpoint()
	ann.count(1, 3)
	s.Stop()
	chunks, err := filepath.Glob(filepath.Join(cfg.Store.Data, "checkpoints", "*.chunk"))
	must(t, err)
	must(t, os.WriteFile(slices.Max(chunks), []byte("damaged"), 0o600))

	s = start(t, cfg)
	s.resume(ann).wantCharacter(home, 3)
	if len(s.Log.With("the newest checkpoint is damaged")) != 1 {
		t.Error("the log does not say that the checkpoint before was used")
	}
}
