package collector

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/collector/processor/xprocessor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/profsym/profsym/collector/internal/profilestest"
)

const (
	demoSymbols = "../testdata/demo/symbols"
	anyHash     = "0123456789abcdef0123456789abcdef"

	// What llvm-symbolizer says of the demo at inLight.
	inLight     = 0x20168b
	inLightSaid = "Scene::light raytrace.cc:52 < Scene::trace raytrace.cc:64"
	inLightBare = "0x20168b"
)

type (
	frame   = profilestest.Frame
	mapping = profilestest.Mapping
)

func raytrace() mapping {
	return mapping{Name: "raytrace", BuildID: "517257e442baf89db6a69b022fb60680fc5eea64", HTLHash: anyHash, Start: 0x201000, Limit: 0x202000}
}

func message(stacks ...[]frame) pprofile.Profiles {
	b := profilestest.NewBuilder().Process(1, "/opt/demo/raytrace")
	for _, stack := range stacks {
		b.Sample(1, stack...)
	}
	return b.Profiles
}

// lightIn returns a message with one frame, which is at inLight.
func lightIn(m mapping) pprofile.Profiles { return message([]frame{{Mapping: m, Address: inLight}}) }

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.FromSlash(path))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// A rig is a started processor, with what it logs and measures.
type rig struct {
	xprocessor.Profiles
	t         testing.TB
	logs      *observer.ObservedLogs
	telemetry *componenttest.Telemetry
}

// start gives the processor so long a wait that a busy machine changes no result.
func start(t testing.TB, configure func(*Config)) *rig {
	t.Helper()
	factory := NewFactory().(xprocessor.Factory)
	config := factory.CreateDefaultConfig().(*Config)
	config.Wait = time.Minute
	configure(config)
	core, logs := observer.New(zap.WarnLevel)
	r := &rig{t: t, logs: logs, telemetry: componenttest.NewTelemetry()}
	settings := processortest.NewNopSettings(factory.Type())
	settings.TelemetrySettings = r.telemetry.NewTelemetrySettings()
	settings.Logger = zap.New(core)
	var err error
	r.Profiles, err = factory.CreateProfiles(t.Context(), settings, config, consumertest.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	if err := r.Start(t.Context(), componenttest.NewNopHost()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.stop)
	return r
}

func withPaths(paths ...string) func(*Config) { return func(c *Config) { c.SymbolPaths = paths } }

func (r *rig) stop() {
	if err := r.Shutdown(context.Background()); err != nil {
		r.t.Error(err)
	}
}

func (r *rig) stacks(profiles pprofile.Profiles) []string {
	r.t.Helper()
	if err := r.ConsumeProfiles(r.t.Context(), profiles); err != nil {
		r.t.Fatal(err)
	}
	return profilestest.Stacks(profiles)
}

func (r *rig) expect(profiles pprofile.Profiles, want ...string) {
	r.t.Helper()
	if got := r.stacks(profiles); !slices.Equal(got, want) {
		r.t.Errorf("got  %q\nwant %q", got, want)
	}
}

// expectSoon sends a message again and again until its one stack is the wanted one.
func (r *rig) expectSoon(newMessage func() pprofile.Profiles, want string) {
	r.t.Helper()
	for start := time.Now(); time.Since(start) < time.Minute && r.stacks(newMessage())[0] != want; {
		time.Sleep(20 * time.Millisecond)
	}
	r.expect(newMessage(), want)
}

// metric returns the value with an outcome, which is empty for a metric that has none.
func (r *rig) metric(name, outcome string) int64 {
	r.t.Helper()
	m, err := r.telemetry.GetMetric("otelcol_processor_profsym_" + name)
	if err != nil {
		r.t.Fatal(err)
	}
	var points []metricdata.DataPoint[int64]
	switch data := m.Data.(type) {
	case metricdata.Sum[int64]:
		points = data.DataPoints
	case metricdata.Gauge[int64]:
		points = data.DataPoints
	}
	for _, point := range points {
		if value, _ := point.Attributes.Value(attribute.Key("outcome")); value.AsString() == outcome {
			return point.Value
		}
	}
	return 0
}
