// Package collector is the processor profsym for the OpenTelemetry Collector. It gives the native, kernel
// and Go frames of OTLP profiles their functions, inlined calls and lines. docs/fleet.md has its settings.
package collector

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper/xprocessorhelper"
	"go.opentelemetry.io/collector/processor/xprocessor"

	"github.com/profsym/profsym/internal/locate/cache"
)

// NewFactory returns the processor's factory.
func NewFactory() processor.Factory {
	return xprocessor.NewFactory(component.MustNewType("profsym"), defaultConfig,
		xprocessor.WithProfiles(createProfiles, component.StabilityLevelAlpha))
}

func defaultConfig() component.Config {
	return &Config{CacheSize: cache.DefaultSize, MemoryLimit: 2 << 30, Wait: 2 * time.Second, Addresses: "guess"}
}

func createProfiles(ctx context.Context, settings processor.Settings, config component.Config, next xconsumer.Profiles) (xprocessor.Profiles, error) {
	p := &profsymProcessor{config: config.(*Config), settings: settings}
	return xprocessorhelper.NewProfiles(ctx, settings, config, next, p.process,
		xprocessorhelper.WithStart(p.start), xprocessorhelper.WithShutdown(p.shutdown))
}
