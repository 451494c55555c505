package collector

import (
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
)

func parseConfig(t *testing.T, yaml string) (*Config, error) {
	t.Helper()
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	settings, err := retrieved.AsConf()
	if err != nil {
		t.Fatal(err)
	}
	config := defaultConfig().(*Config)
	if err := settings.Unmarshal(config); err != nil {
		return nil, err
	}
	return config, config.Validate()
}

func TestSettings(t *testing.T) {
	if err := componenttest.CheckConfigStruct(defaultConfig()); err != nil {
		t.Error(err)
	}
	for yaml, want := range map[string]Size{
		"{}": 2 << 30, "memory_limit: 3GiB": 3 << 30, "memory_limit: 1.5 GiB": 3 << 29, "memory_limit: 512m": 512 << 20,
		"memory_limit: 50000000": 50_000_000, `memory_limit: "50000000"`: 50_000_000,
	} {
		config, err := parseConfig(t, yaml)
		if err != nil || config.MemoryLimit != want || config.Wait != 2*time.Second {
			t.Errorf("%s: %+v, %v", yaml, config, err)
		}
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for _, yaml := range []string{
		"symbol_paths: [no-such-folder]", `symbol_paths: [""]`, "symbol_path: [.]",
		"sysroot: no-such-folder", "sysroot: config.go",
		"debuginfod_urls: [ftp://user:secret@127.0.0.1]", `debuginfod_urls: ["127.0.0.1:8002?key=secret"]`,
		`debuginfod_urls: ["http://127.0.0.1:1/ http://127.0.0.1:2/"]`,
		"memory_limit: 2048", "memory_limit: -1", "memory_limit: much", "cache_size: 0",
		"wait: -1s", "wait: 2", "wait: 2000", "wait: soon", "addresses: virtual",
	} {
		setting, _, _ := strings.Cut(yaml, ":")
		_, err := parseConfig(t, yaml)
		if err == nil || !strings.Contains(err.Error(), setting) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", yaml, err)
		}
	}
}
