package collector

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/profsym/profsym/internal/base/text"
	"github.com/profsym/profsym/internal/otlpframes"
)

// Config holds the processor's settings. Nothing is read outside the places that it names.
type Config struct {
	// SymbolPaths are files and folders of binaries and debug files, searched in order.
	SymbolPaths []string `mapstructure:"symbol_paths"`
	// Sysroot is a copy of the senders' root file system. "/" is the Collector's own.
	Sysroot string `mapstructure:"sysroot"`
	// DebuginfodURLs are servers to ask last. They may hold credentials.
	DebuginfodURLs []configopaque.String `mapstructure:"debuginfod_urls"`
	// CacheDir keeps downloads and indexes, and may be shared. Without it nothing outlasts the process.
	CacheDir string `mapstructure:"cache_dir"`
	// CacheSize is the size above which the cache evicts files.
	CacheSize Size `mapstructure:"cache_size"`
	// MemoryLimit bounds the open binaries, the remembered answers and the garbage.
	MemoryLimit Size `mapstructure:"memory_limit"`
	// Wait is how long a batch waits for answers that are not in memory yet.
	Wait time.Duration `mapstructure:"wait"`
	// Addresses says how the senders count addresses: "guess", "profiler" or "run-time".
	Addresses string `mapstructure:"addresses"`
}

// A Size is a number of bytes. As text it may have a unit, as in 2GiB.
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(value []byte) error {
	size, err := text.ParseSize(string(value))
	if err != nil {
		return fmt.Errorf("%q: %w", value, err)
	}
	*s = Size(size)
	return nil
}

// Validate reports every setting that is wrong.
func (c *Config) Validate() error {
	const minSize = 1 << 20 // less is surely meant in another unit
	var errs []error
	check := func(setting string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", setting, err))
		}
	}
	for _, path := range c.SymbolPaths {
		_, err := os.Stat(path)
		check("symbol_paths", err)
	}
	if c.Sysroot != "" {
		check("sysroot", checkFolder(c.Sysroot))
	}
	for i, address := range c.DebuginfodURLs {
		parsed, err := url.Parse(string(address))
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			check("debuginfod_urls", fmt.Errorf("entry %d is not an http or https URL", i+1)) // it may hold a secret
		} else if strings.Contains(string(address), " ") { // as in DEBUGINFOD_URLS
			check("debuginfod_urls", fmt.Errorf("entry %d has a space; give each URL as an entry of the list", i+1))
		}
	}
	if c.CacheSize < minSize {
		check("cache_size", fmt.Errorf("%d bytes is less than 1MiB; give a unit, as in 10GiB", c.CacheSize))
	}
	if c.MemoryLimit < minSize {
		check("memory_limit", fmt.Errorf("%d bytes is less than 1MiB; give a unit, as in 2GiB", c.MemoryLimit))
	}
	if c.Wait != 0 && c.Wait < time.Millisecond { // a bare number is read as nanoseconds
		check("wait", fmt.Errorf("%v is no time to wait; give 0, or a time with a unit, as in 2s", c.Wait))
	}
	_, err := c.frameOptions()
	check("addresses", err)
	return errors.Join(errs...)
}

func checkFolder(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder", path)
	}
	return err
}

func (c *Config) frameOptions() (otlpframes.Options, error) {
	switch c.Addresses {
	case "guess":
		return otlpframes.Options{Addresses: otlpframes.GuessAddresses}, nil
	case "profiler":
		return otlpframes.Options{Addresses: otlpframes.ProfilerAddresses}, nil
	case "run-time":
		return otlpframes.Options{Addresses: otlpframes.RunTimeAddresses}, nil
	}
	return otlpframes.Options{}, fmt.Errorf("%q is none of guess, profiler and run-time", c.Addresses)
}
