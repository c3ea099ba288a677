package metrics

func (m *Metrics) exportRecording() {
	m.registry.gaugeFunc("recording", "1 while the world is being recorded.", func() float64 {
		if m.recording.Load() {
			return 1
		}
		return 0
	})
	m.recordingFailures = m.registry.counter("recording_failures_total", "Recordings that stopped before the world did.")
}

// RecordingStarted notes that the world is being recorded.
func (m *Metrics) RecordingStarted() { m.recording.Store(true) }

// RecordingFailed notes that the recording has stopped, and the world goes on.
func (m *Metrics) RecordingFailed() {
	m.recording.Store(false)
	m.recordingFailures.Inc()
}
