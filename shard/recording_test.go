package shard_test

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/launch"
)

type fillingDisk struct{ full atomic.Bool }

func (d *fillingDisk) Write(data []byte) (int, error) {
	if d.full.Load() {
		return 0, syscall.ENOSPC
	}
	return len(data), nil
}

func (*fillingDisk) Close() error { return nil }

func TestAFullDiskStopsOnlyTheRecording(t *testing.T) {
	t.Parallel()
	disk := &fillingDisk{}
	s, err := tryStartWith(t, settings(t), (&yard{}).define, launch.Extras{
		Record: "disk", CreateRecording: func(string) (io.WriteCloser, error) { return disk, nil },
	})
	must(t, err)
	if s.Metric("recording") != 1 || s.Metric("recording_failures_total") != 0 {
		t.Error("the metrics do not show a recording")
	}
	disk.full.Store(true)
	eventually(t, "the recording has failed", func() bool { return s.Metric("recording_failures_total") == 1 })
	s.passTicks(20)
	if lines := s.Log.With(syscall.ENOSPC.Error()); len(lines) != 1 || s.Metric("recording") != 0 {
		t.Errorf("the log has %q, and the gauge is %g", lines, s.Metric("recording"))
	}
}

func TestAFailedStartLeavesNoRecording(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = taken.Close() }()
	cfg, path := settings(t), filepath.Join(t.TempDir(), "run.rec")
	cfg.Admin.Listen = taken.Addr().String()
	if _, err = tryStartWith(t, cfg, (&yard{}).define, launch.Extras{Record: path}); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("the start ended with %v", err)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}
}
