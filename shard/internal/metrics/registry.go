package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	prefix = "worldmesh_"
	// other is the label of whatever was not declared.
	other = "other"
)

// Buckets, in seconds.
var (
	tickBuckets    = []float64{0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.05, 0.1, 0.25, 1}
	commandBuckets = []float64{0.0001, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.1}
	handoffBuckets = []float64{0.00001, 0.00005, 0.0001, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.033, 0.1, 0.25, 0.3, 0.5, 1}
	callBuckets    = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}
	updateBuckets  = []float64{0, 0.05, 0.1, 0.2, 0.5, 1, 2, 5}
)

// labelled holds a metric's series by label. It is never written once made, so reading it needs
// none of the locking and hashing that a Prometheus vector does.
type labelled[T any] map[string]T

func withOther(values []string) []string { return append(slices.Clone(values), other) }

// of returns the series of a value, or that of other.
func (l labelled[T]) of(value string) T {
	if series, ok := l[value]; ok {
		return series
	}
	return l[other]
}

// inOrder returns the series of each value.
func (l labelled[T]) inOrder(values []string) []T {
	series := make([]T, len(values))
	for i, value := range values {
		series[i] = l[value]
	}
	return series
}

func resolve[T any](values []string, child func(...string) T) labelled[T] {
	l := make(labelled[T], len(values))
	for _, value := range values {
		l[value] = child(strings.ToValidUTF8(value, "?"))
	}
	return l
}

// registry declares metrics in one line each.
type registry struct{ *prometheus.Registry }

func (r registry) counter(name, help string) prometheus.Counter {
	return promauto.With(r).NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
}

func (r registry) counters(name, help, label string, values []string) labelled[prometheus.Counter] {
	vector := promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{label})
	return resolve(values, vector.WithLabelValues)
}

func (r registry) counterFunc(name, help string, labels prometheus.Labels, read func() uint64) {
	promauto.With(r).NewCounterFunc(prometheus.CounterOpts{Name: prefix + name, Help: help, ConstLabels: labels},
		func() float64 { return float64(read()) })
}

func (r registry) gauge(name, help string) prometheus.Gauge {
	return promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
}

func (r registry) gaugeFunc(name, help string, read func() float64) {
	promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, read)
}

func (r registry) labelledGaugeFunc(name, help, label, value string, read func() float64) {
	labels := prometheus.Labels{label: strings.ToValidUTF8(value, "?")}
	promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help, ConstLabels: labels}, read)
}

func (r registry) histogram(name, help string, buckets []float64) prometheus.Observer {
	return promauto.With(r).NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets})
}

func (r registry) histograms(name, help string, buckets []float64, label string, values []string) labelled[prometheus.Observer] {
	vector := promauto.With(r).NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, []string{label})
	return resolve(values, vector.WithLabelValues)
}

// add skips the usual zero, so that regions do not fight over the counter's cache line.
func add(counter prometheus.Counter, n int) {
	if n > 0 {
		counter.Add(float64(n))
	}
}
