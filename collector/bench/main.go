//go:build linux

// Command bench replays a fleet of 200 hosts and 50 binaries, and prints the figures for docs/performance.md.
// Run it in the folder collector. It reads the Debian packages that the main benchmark has unpacked.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/collector/processor/xprocessor"
	"golang.org/x/sync/errgroup"

	"github.com/profsym/profsym/collector"
)

type bench struct {
	*workload
	root, work   string
	distribution string
	memoryLimit  string
	minutes      int
	rate         int
	withCache    bool
	runs         int
}

func main() {
	log.SetFlags(0)
	caches, _ := os.UserCacheDir()
	b := &bench{}
	flag.StringVar(&b.root, "root", filepath.Join(caches, "profsym-large"), "where the Debian packages are unpacked")
	flag.StringVar(&b.distribution, "distribution", "", "otelcol-profsym, if it is built already")
	flag.StringVar(&b.memoryLimit, "memory-limit", "2GiB", "the processor's memory_limit")
	flag.IntVar(&b.minutes, "minutes", 10, "how long memory is watched")
	flag.IntVar(&b.rate, "rate", hosts/5, "messages a second while memory is watched")
	flag.BoolVar(&b.withCache, "cache", false, "give that replica an empty cache, so that it builds indexes")
	flag.IntVar(&b.runs, "runs", 3, "passes over the messages; the median counts")
	only := flag.String("only", "", "print only the tables that match this: throughput, cpu, memory")
	flag.Parse()
	if err := b.run(*only); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	fleet, err := readFleet(b.root)
	if err != nil {
		return err
	}
	b.workload, err = fleet.workload()
	if err != nil {
		return err
	}
	b.work, err = os.MkdirTemp("", "profsym-fleet-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	if b.distribution == "" {
		b.distribution = filepath.Join(b.work, "otelcol-profsym")
		if output, err := exec.Command("go", "build", "-o", b.distribution, "./cmd/otelcol-profsym").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	n := len(b.messages)
	fmt.Printf("%d messages, each of %d KB and %d locations on average; the smallest has %d.\n", n, b.bytes/n/1000, b.locations/n, b.fewest)
	for _, table := range []struct {
		name  string
		print func() error
	}{{"throughput", b.throughput}, {"cpu", b.cpu}, {"memory", b.memory}} {
		if wanted.MatchString(table.name) {
			fmt.Println()
			if err := table.print(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) symbolPaths() []string {
	return []string{filepath.Join(b.root, "usr/lib/debug"), filepath.Join(b.root, "usr/bin")}
}

func (b *bench) settings() string {
	paths := b.symbolPaths()
	return fmt.Sprintf("symbol_paths: [%q, %q], memory_limit: %s", paths[0], paths[1], b.memoryLimit)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// throughput measures the warm processor alone, on one core. Its time, garbage collection included,
// is that of decoding and processing the messages less that of decoding them.
func (b *bench) throughput() error {
	ctx := context.Background()
	factory := collector.NewFactory().(xprocessor.Factory)
	config := factory.CreateDefaultConfig().(*collector.Config)
	config.SymbolPaths, config.Wait = b.symbolPaths(), time.Hour
	processor, err := factory.CreateProfiles(ctx, processortest.NewNopSettings(factory.Type()), config, consumertest.NewNop())
	if err != nil {
		return err
	}
	if err := processor.Start(ctx, componenttest.NewNopHost()); err != nil {
		return err
	}
	var located, lines int
	count := func(ctx context.Context, profiles pprofile.Profiles) error {
		sent := profiles.Dictionary().LocationTable().Len()
		err := processor.ConsumeProfiles(ctx, profiles)
		for i, location := range profiles.Dictionary().LocationTable().All() {
			if i < sent && location.Lines().Len() > 0 && location.Lines().At(0).Line() != 0 {
				located++
				lines += location.Lines().Len()
			}
		}
		return err
	}
	if _, err := pass(b.primers, processor.ConsumeProfiles); err != nil {
		return err
	}
	if _, err := pass(b.messages, count); err != nil {
		return err
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var times []time.Duration
	for range b.runs {
		without, err := pass(b.messages, consumertest.NewNop().ConsumeProfiles)
		if err != nil {
			return err
		}
		with, err := pass(b.messages, processor.ConsumeProfiles)
		if err != nil {
			return err
		}
		times = append(times, with-without)
	}
	fmt.Printf("The processor alone, on one core: %.2f million locations a second. %.0f%% get lines, %.1f each.\n",
		float64(b.locations)/median(times).Seconds()/1e6, 100*float64(located)/float64(b.locations), float64(lines)/float64(located))
	return processor.Shutdown(ctx)
}

// pass decodes and consumes every message, and returns the CPU time that this program took for it.
func pass(messages [][]byte, consume func(context.Context, pprofile.Profiles) error) (time.Duration, error) {
	ownCPU := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for these arguments
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	start := ownCPU()
	for _, message := range messages {
		profiles, err := new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(message)
		if err != nil {
			return 0, err
		}
		if err := consume(context.Background(), profiles); err != nil {
			return 0, err
		}
	}
	return ownCPU() - start, nil
}

// cpu compares the warm distribution with and without the processor.
func (b *bench) cpu() error {
	fmt.Println("| CPU for a message, by compression in and out | with the processor | without | ratio | message out |\n| --- | --- | --- | --- | --- |")
	for _, s := range []setup{{in: "gzip", out: "none"}, {in: "gzip", out: "zstd"}, {in: "gzip", out: "gzip"}, {in: "none", out: "none"}} {
		if err := b.compare(s); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compare(s setup) error {
	var replicas [2]*replica
	for i, processor := range []string{b.settings() + ", wait: 1h", ""} {
		s.processor = processor
		r, err := startReplica(b.distribution, s)
		if err != nil {
			return err
		}
		defer r.stop()
		replicas[i] = r
		if err := sendAll(r, b.primers); err != nil {
			return err
		}
		r.exported.Store(0)
	}
	var times [2][]time.Duration
	for range b.runs {
		before := [2]time.Duration{replicas[0].cpu(), replicas[1].cpu()}
		for round := range slices.Chunk(b.messages, hosts) { // in turns, so that both meet the same noise
			for _, r := range replicas {
				if err := sendAll(r, round); err != nil {
					return err
				}
			}
		}
		for i, r := range replicas {
			times[i] = append(times[i], (r.cpu()-before[i])/time.Duration(len(b.messages)))
		}
	}
	with, without := median(times[0]).Seconds(), median(times[1]).Seconds()
	fmt.Printf("| %s, %s | %.2f ms | %.2f ms | %.2f | %d KB |\n", s.in, s.out, 1000*with, 1000*without, with/without,
		int(replicas[0].exported.Load())/b.runs/len(b.messages)/1000)
	return nil
}

func sendAll(r *replica, messages [][]byte) error {
	const atOnce = 4
	var senders errgroup.Group
	senders.SetLimit(atOnce)
	for _, message := range messages {
		senders.Go(func() error { return r.send(message) })
	}
	return senders.Wait()
}

// memory watches a replica that starts cold. At the default rate, each host sends every five seconds.
func (b *bench) memory() error {
	settings := b.settings()
	if b.withCache {
		settings += fmt.Sprintf(", cache_dir: %q", filepath.Join(b.work, "cache"))
	}
	r, err := startReplica(b.distribution, setup{processor: settings, in: "gzip", out: "zstd"})
	if err != nil {
		return err
	}
	defer r.stop()
	fmt.Printf("| Minute, with memory_limit %s | messages | resident | peak so far | binaries | answers | waits in vain |\n", b.memoryLimit)
	fmt.Println("| --- | --- | --- | --- | --- | --- | --- |")
	var senders errgroup.Group
	senders.SetLimit(hosts)
	ticks := time.Tick(time.Second / time.Duration(b.rate))
	start, sent := time.Now(), 0
	for minute := 1; minute <= b.minutes; minute++ {
		for ; time.Since(start) < time.Duration(minute)*time.Minute; sent++ {
			<-ticks
			message := b.messages[sent%len(b.messages)]
			senders.Go(func() error { return r.send(message) })
		}
		values, err := r.metrics("open_bytes", "answer_bytes", `waits\S*gave_up`)
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %d | %d MiB | %d MiB | %.0f MiB | %.0f MiB | %.0f |\n",
			minute, sent, r.mebibytes("VmRSS"), r.mebibytes("VmHWM"), values[0]/(1<<20), values[1]/(1<<20), values[2])
	}
	return senders.Wait()
}
