package collector

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/collector/internal/answers"
	"github.com/profsym/profsym/internal/otlpframes"
)

const metricPrefix = "otelcol_processor_profsym_"

// metrics are the processor's instruments. docs/fleet.md lists them.
type metrics struct {
	frames, waits metric.Int64Counter
	waitTime      metric.Float64Counter
	observation   metric.Registration

	// Each is a set of attributes.
	plain                          metric.MeasurementOption
	lines, names, unresolved, kept metric.MeasurementOption
	answered, gaveUp               metric.MeasurementOption
}

func newMetrics(settings processor.Settings, symbolizer *profsym.Symbolizer, cache *answers.Cache) (*metrics, error) {
	id := attribute.String("processor", settings.ID.String())
	outcome := func(name string) metric.MeasurementOption {
		return metric.WithAttributes(id, attribute.String("outcome", name))
	}
	m := &metrics{
		plain: metric.WithAttributes(id),
		lines: outcome("lines"), names: outcome("names"), unresolved: outcome("unresolved"), kept: outcome("kept"),
		answered: outcome("answered"), gaveUp: outcome("gave_up"),
	}
	meter := settings.MeterProvider.Meter("github.com/profsym/profsym/collector")
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(metricPrefix+name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	total := func(name, unit, description string) metric.Int64ObservableCounter {
		c, err := meter.Int64ObservableCounter(metricPrefix+name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	gauge := func(name, description string) metric.Int64ObservableGauge {
		g, err := meter.Int64ObservableGauge(metricPrefix+name, metric.WithUnit("By"), metric.WithDescription(description))
		errs = append(errs, err)
		return g
	}
	m.frames = counter("frames", "{frame}", "The distinct frames of each batch, by outcome.")
	m.waits = counter("waits", "{batch}", "Batches that needed answers which were not in memory, by outcome.")
	open := gauge("open_bytes", "Memory that open binaries take.")
	remembered := gauge("answer_bytes", "Memory that remembered answers take.")
	requests := total("server_requests", "{request}", "Requests to debuginfod servers.")
	downloads := total("downloads", "{file}", "Files downloaded from debuginfod servers.")
	downloaded := total("downloaded_bytes", "By", "Bytes downloaded from debuginfod servers.")
	var err error
	m.waitTime, err = meter.Float64Counter(metricPrefix+"wait_seconds", metric.WithUnit("s"), metric.WithDescription("Time that batches have waited."))
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	m.observation, err = meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := symbolizer.Stats()
		o.ObserveInt64(open, stats.OpenBytes, m.plain)
		o.ObserveInt64(remembered, cache.Size(), m.plain)
		o.ObserveInt64(requests, stats.ServerRequests, m.plain)
		o.ObserveInt64(downloads, stats.Downloads, m.plain)
		o.ObserveInt64(downloaded, stats.DownloadedBytes, m.plain)
		return nil
	}, open, remembered, requests, downloads, downloaded)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *metrics) record(ctx context.Context, counts otlpframes.Counts, wait answers.Wait) {
	m.frames.Add(ctx, int64(counts.Lines), m.lines)
	m.frames.Add(ctx, int64(counts.Names), m.names)
	m.frames.Add(ctx, int64(counts.Unresolved), m.unresolved)
	m.frames.Add(ctx, int64(counts.Kept), m.kept)
	if !wait.Needed {
		return
	}
	m.waitTime.Add(ctx, wait.Time.Seconds(), m.plain)
	if wait.GaveUp {
		m.waits.Add(ctx, 1, m.gaveUp)
	} else {
		m.waits.Add(ctx, 1, m.answered)
	}
}

// close ends the observation. Nil metrics, as after a failed start, have none.
func (m *metrics) close() error {
	if m == nil {
		return nil
	}
	return m.observation.Unregister()
}
