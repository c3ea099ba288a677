package shard

import "io"

// RecordTo is Record with a disk of the test's own.
func RecordTo(w io.WriteCloser) Option {
	return func(s *Shard) {
		s.recording = recordingPlan{path: "test.rec", create: func(string) (io.WriteCloser, error) { return w, nil }}
	}
}
