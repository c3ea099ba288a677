package metrics

import "time"

// WatchLog exports how many lines the log has dropped.
func (m *Metrics) WatchLog(dropped func() uint64) { m.logDropped.Store(&dropped) }

// WatchCertificate exports when the players' certificate expires.
func (m *Metrics) WatchCertificate(expiry func() time.Time) { m.certificateExpiry.Store(&expiry) }

func (m *Metrics) exportProcess() {
	m.registry.counterFunc("log_dropped_total", "Lines that were left out of the log, since nothing was reading it.", nil, func() uint64 {
		if dropped := m.logDropped.Load(); dropped != nil {
			return (*dropped)()
		}
		return 0
	})
	m.registry.gaugeFunc("certificate_expiry_timestamp_seconds", "When the certificate that players are shown expires.", func() float64 {
		if expiry := m.certificateExpiry.Load(); expiry != nil {
			return float64((*expiry)().Unix())
		}
		return 0
	})
}
