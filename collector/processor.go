package collector

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/processor"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/collector/internal/answers"
	"github.com/profsym/profsym/collector/internal/dictionary"
	"github.com/profsym/profsym/internal/otlpframes"
)

// A profsymProcessor is safe for concurrent use once it has started.
type profsymProcessor struct {
	config   *Config
	settings processor.Settings

	frameOptions otlpframes.Options
	symbolizer   *profsym.Symbolizer
	answers      *answers.Cache
	metrics      *metrics
	stopChores   context.CancelFunc
	chores       sync.WaitGroup
	workspaces   sync.Pool // of *workspace
}

// A workspace is the memory that one batch needs, kept for the next.
type workspace struct {
	reader dictionary.Reader
	batch  answers.Batch
	writer dictionary.Writer
}

func (p *profsymProcessor) start(context.Context, component.Host) (err error) {
	c := p.config
	p.frameOptions, err = c.frameOptions()
	if err != nil {
		return err
	}
	if c.CacheDir != "" {
		if err := os.MkdirAll(c.CacheDir, 0o700); err != nil {
			return fmt.Errorf("cache_dir: %w", err)
		}
		if err := checkWritable(c.CacheDir); err != nil { // its indexes still serve
			p.settings.Logger.Warn("cache_dir cannot be written, so it will keep no new download or index", zap.Error(err))
		}
	}
	if len(c.SymbolPaths) == 0 && c.Sysroot == "" && len(c.DebuginfodURLs) == 0 && c.CacheDir == "" {
		p.settings.Logger.Warn("There is no place to find symbols in: set symbol_paths or debuginfod_urls")
	}
	// An eighth is for answers, and another for garbage.
	answerLimit := int64(c.MemoryLimit) / 8
	options := profsym.Options{
		SymbolPaths: c.SymbolPaths, Sysroot: c.Sysroot, Confined: true,
		CacheDir: c.CacheDir, CacheSize: int64(c.CacheSize), MemoryLimit: int64(c.MemoryLimit) - 2*answerLimit,
	}
	for _, address := range c.DebuginfodURLs {
		options.DebuginfodURLs = append(options.DebuginfodURLs, string(address))
	}
	p.symbolizer, err = profsym.New(options)
	if err != nil {
		return err
	}
	p.answers = answers.New(p.symbolizer, answerLimit, c.Wait)
	p.workspaces.New = func() any { return &workspace{} }
	p.startChores()
	p.metrics, err = newMetrics(p.settings, p.symbolizer, p.answers)
	return err
}

func checkWritable(folder string) error {
	probe, err := os.CreateTemp(folder, "*.tmp")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func (p *profsymProcessor) startChores() {
	ctx, cancel := context.WithCancel(context.Background())
	p.stopChores = cancel
	held := func() int64 { return p.symbolizer.Stats().OpenBytes + p.answers.Size() }
	p.chores.Go(func() { limitGarbage(ctx, int64(p.config.MemoryLimit), held) })
	p.chores.Go(func() { logMissing(ctx, p.settings.Logger, p.answers) })
}

func (p *profsymProcessor) shutdown(ctx context.Context) error {
	if p.answers == nil {
		return nil
	}
	p.symbolizer.StopIndexing() // the exporters send what they hold only after this shutdown
	p.stopChores()
	p.chores.Wait()
	closed := make(chan error, 1)
	go func() {
		p.answers.Close()
		closed <- errors.Join(p.metrics.close(), p.symbolizer.Close())
	}()
	select {
	case err := <-closed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// process fails only for a batch that is malformed, and then has not changed it.
func (p *profsymProcessor) process(ctx context.Context, profiles pprofile.Profiles) (pprofile.Profiles, error) {
	w := p.workspaces.Get().(*workspace)
	defer p.workspaces.Put(w)
	message, err := w.reader.Read(profiles)
	if err != nil {
		return profiles, malformed(err)
	}
	plan, err := otlpframes.NewPlan(message, p.frameOptions)
	if err != nil {
		return profiles, malformed(err)
	}
	wait := p.answers.Fill(ctx, &w.batch, plan.Requests)
	changes, err := plan.Resolve(w.batch.Results())
	if err != nil {
		return profiles, err
	}
	w.writer.Apply(profiles.Dictionary(), changes, &w.batch)
	for _, missing := range changes.Missing {
		w.batch.NoteMissing(missing.Request, missing.Weight)
	}
	p.metrics.record(ctx, changes.Counts, wait)
	return profiles, nil
}

// malformed makes the OTLP receiver answer InvalidArgument or 400, which no sender retries.
func malformed(err error) error {
	return consumererror.NewPermanent(status.Error(codes.InvalidArgument, "malformed profiles: "+err.Error()))
}
