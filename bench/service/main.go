// Command service stands for a long-running program: goroutines send batches of addresses to one
// symbolizer with a memory limit and no cache. The bench runs it to measure its peak memory.
//
//	service -goroutines N -debug FOLDER BINARY ADDRESSES [BINARY ADDRESSES]...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/symbol"
)

const (
	memoryLimit = 1 << 30
	batchSize   = 200
)

func main() {
	log.SetFlags(0)
	goroutines := flag.Int("goroutines", 1, "how many send batches")
	debug := flag.String("debug", "", "the folder of debug files")
	batches := flag.Int("batches", 64, "how many are sent for each binary")
	check := flag.Bool("check", false, "time a repeated batch, and compare the answers with a fresh symbolizer's")
	inTurn := flag.Bool("in-turn", false, "send all batches of one binary before those of the next")
	flag.Parse()
	var requests [][]symbol.Request // by binary
	for pair := range slices.Chunk(flag.Args(), 2) {
		own, err := readRequests(pair[0], pair[len(pair)-1], *batches)
		if err != nil {
			log.Fatal(err)
		}
		requests = append(requests, own)
	}
	options := profsym.Options{SymbolPaths: []string{*debug}, MemoryLimit: memoryLimit}
	var err error
	switch {
	case *check:
		err = compare(options, requests, *goroutines)
	case *inTurn:
		_, err = serve(options, slices.Concat(requests...), *goroutines)
	default:
		_, err = serve(options, interleave(requests), *goroutines)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// readRequests returns batches of the link-time addresses in a file. A vmlinux is asked for as the kernel.
func readRequests(binary, list string, batches int) (requests []symbol.Request, err error) {
	content, err := os.ReadFile(list)
	if err != nil {
		return nil, err
	}
	model := symbol.Request{Binary: symbol.Binary{Name: binary}, Mappings: []symbol.Mapping{{Space: symbol.LinkTime}}}
	if _, release, isKernel := strings.Cut(binary, "vmlinux-"); isKernel {
		model.Binary = symbol.Binary{Kind: symbol.KernelImage}
		model.Env = symbol.Environment{OSRelease: release, Kernel: symbol.Kernel{Anchor: "_text", AnchorAddress: 0xffffffff81000000}}
	}
	for words := range slices.Chunk(strings.Fields(string(content))[:batches*batchSize], batchSize) {
		request := model
		for _, word := range words {
			address, err := strconv.ParseUint(word, 0, 64)
			if err != nil {
				return nil, err
			}
			request.Addresses = append(request.Addresses, symbol.Address{Value: address})
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func interleave(lists [][]symbol.Request) (all []symbol.Request) {
	for i := range lists[0] {
		for _, list := range lists {
			all = append(all, list[i])
		}
	}
	return all
}

// serve sends the requests to a new symbolizer, and returns the frames of all their addresses.
func serve(options profsym.Options, requests []symbol.Request, goroutines int) ([][]symbol.Frame, error) {
	s, err := profsym.New(options)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	frames := make([][][]symbol.Frame, len(requests))
	var group errgroup.Group
	group.SetLimit(goroutines)
	for i, request := range requests {
		group.Go(func() error {
			results, err := s.Resolve(context.Background(), request)
			if err == nil && !slices.ContainsFunc(results[0].Frames, symbol.HasLines) {
				return fmt.Errorf("a batch has no lines: %+v", results[0].Attempts)
			}
			frames[i] = results[0].Frames
			return err
		})
	}
	err = group.Wait()
	return slices.Concat(frames...), err
}

// compare prints how much sooner each binary answers a batch again, and how many answers differ from
// those of a symbolizer that keeps nothing and gets all addresses at once.
func compare(options profsym.Options, requests [][]symbol.Request, goroutines int) error {
	var ratios []string
	differing, total := 0, 0
	for _, batches := range requests {
		ratio, err := timeRepeat(options, batches[0])
		if err != nil {
			return err
		}
		ratios = append(ratios, fmt.Sprintf("1/%.0f", ratio))
		whole := batches[0]
		whole.Addresses = nil
		for _, batch := range batches {
			whole.Addresses = append(whole.Addresses, batch.Addresses...)
		}
		served, err := serve(options, slices.Concat(batches, batches), goroutines)
		fresh, freshErr := serve(profsym.Options{SymbolPaths: options.SymbolPaths}, []symbol.Request{whole}, 1)
		if err := errors.Join(err, freshErr); err != nil {
			return err
		}
		for i := range served {
			total++
			if !slices.Equal(served[i], fresh[i%len(fresh)]) {
				differing++
			}
		}
	}
	_, err := fmt.Printf("a batch seen before takes %s of the first's time; %d of %d differ from a fresh symbolizer's", strings.Join(ratios, " and "), differing, total)
	return err
}

// timeRepeat returns the time of a first request over the median of its repeats.
func timeRepeat(options profsym.Options, request symbol.Request) (float64, error) {
	s, err := profsym.New(options)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	times := make([]time.Duration, 12)
	for i := range times {
		start := time.Now()
		if _, err := s.Resolve(context.Background(), request); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times[1:])
	return float64(times[0]) / float64(times[len(times)/2]), nil
}
