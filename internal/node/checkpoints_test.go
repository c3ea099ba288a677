package node_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

// PutChunk waits by running the rig's other events.
func (p *process) PutChunk(ctx context.Context, name string, data []byte) error {
	if p.chunkTime > 0 {
		p.pass(p.chunkTime)
	}
	return p.db.PutChunk(ctx, name, data)
}

func TestOperatorHearsOnceOfSlowCheckpoints(t *testing.T) {
	r := newRig(t)
	r.config.Store.CheckpointEvery = time.Second
	a := r.start("a", false)
	for _, a.chunkTime = range []time.Duration{0, 6 * time.Second, 6 * time.Second, 0} {
		a.pass(2 * time.Second)
	}
	told := slices.DeleteFunc(a.logged, func(message string) bool { return !strings.Contains(message, "checkpoint") })
	if len(told) != 2 || !strings.HasPrefix(told[0], "a checkpoint is slow") || told[1] != "checkpoints keep up again" {
		t.Errorf("the log says %q", told)
	}
}
