package shard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// recordingTimeout is how long a shutdown waits for the end of a recording.
const recordingTimeout = 20 * time.Second

func createRecording(path string) (io.WriteCloser, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists, and a recording overwrites nothing: move it, or give --record another name", path)
	} else if err != nil {
		return nil, fmt.Errorf("%w: give --record a file in a folder that can be written", err)
	}
	return recordingFile{file}, nil
}

var errRecordingDeleted = errors.New("the file has been deleted")

// recordingFile fails once it has been deleted, although the system would go on taking writes.
type recordingFile struct{ *os.File }

func (f recordingFile) Write(data []byte) (int, error) {
	if isDeleted(f.File) {
		return 0, errRecordingDeleted
	}
	return f.File.Write(data)
}

var errRecovered = errors.New("the world is being recovered, and a recording does not go on through that")

// programFor returns the game for a world to run. Only the first generation of the main space is recorded.
func (s *server) programFor(w *node.World) tickio.Program {
	if w.Space() != world.Main {
		return w.Program()
	}
	if s.recorder != nil && !s.recorded.Swap(true) {
		return s.recorder
	} else if s.recorder != nil {
		s.recorder.Stop(errRecovered)
	}
	return s.program
}

// record comes before the world's start, so that the recording is closed after the last tick.
func (s *server) record() error {
	if s.extras.Record == "" {
		return nil
	}
	create := createRecording
	if s.extras.CreateRecording != nil {
		create = s.extras.CreateRecording
	}
	file, err := create(s.extras.Record)
	if err != nil {
		return err
	}
	s.metrics.RecordingStarted()
	s.recorder = recording.Start(file, s.program, recording.Options{Config: config.ExportGame(s.extras.Game), Stopped: func(cause error) {
		outcome := "the file replays up to its last whole block"
		if errors.Is(cause, errRecordingDeleted) {
			outcome = "what was recorded is lost, and only a restart begins a new one"
		}
		s.log.Error("the recording has stopped, and the world goes on: "+outcome, "file", s.extras.Record, "error", cause)
		s.metrics.RecordingFailed()
	}})
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), recordingTimeout)
		defer cancel()
		if s.recorder.Close(ctx); !s.started.Load() {
			// The start has failed, and the file would stand in the way of the next attempt.
			return os.Remove(s.extras.Record)
		}
		return nil
	})
	return nil
}
