package profsym

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/profsym/profsym/internal/base/parallel"
	"github.com/profsym/profsym/internal/demangled"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/report"
	"github.com/profsym/profsym/symbol"
)

// Symbolize resolves the addresses of any number of profiles, and returns a report for each.
// A binary is read once, however many of them use it. A missing or damaged one is no error, but in the report.
func (s *Symbolizer) Symbolize(ctx context.Context, profiles ...*Profile) ([]*report.Report, error) {
	var plan plan
	shares := make([][]share, len(profiles))
	for i, p := range profiles {
		for _, request := range p.content.Requests() {
			shares[i] = append(shares[i], plan.add(p.sources, i, request))
		}
	}
	if err := s.run(ctx, plan.jobs); err != nil {
		return nil, err
	}
	reports, names := make([]*report.Report, len(profiles)), &demangled.Memo{}
	if s.options.MemoryLimit > 0 { // later profiles of the binaries that stay open will have the same names
		names = &s.names
		names.Trim(s.options.MemoryLimit / 32)
	}
	for i, p := range profiles {
		p.names = names
		results := make([]symbol.Result, len(shares[i]))
		for j, share := range shares[i] {
			results[j] = share.result()
		}
		if err := p.content.Resolve(results); err != nil {
			return nil, err
		}
		p.report = p.newReport()
		reports[i] = p.report
	}
	return reports, nil
}

// Resolve answers requests that the caller has made, with one result for each. They run in parallel.
func (s *Symbolizer) Resolve(ctx context.Context, requests ...symbol.Request) ([]symbol.Result, error) {
	return s.resolve(ctx, s.sources, requests)
}

// probe asks which files would be used for each request.
func (s *Symbolizer) probe(ctx context.Context, from *sources, requests []symbol.Request) ([]symbol.Result, error) {
	requests = slices.Clone(requests)
	for i, request := range requests {
		// Without an ID, it is the addresses that choose the file.
		if request.Binary.Kind != symbol.UserFile || request.Binary.BuildID.Unique() != "" {
			requests[i].Addresses = nil
		}
	}
	return s.resolve(ctx, from, requests)
}

func (s *Symbolizer) resolve(ctx context.Context, from *sources, requests []symbol.Request) ([]symbol.Result, error) {
	jobs := make([]*job, len(requests))
	for i, request := range requests {
		jobs[i] = &job{sources: from, request: request}
	}
	err := s.run(ctx, slices.Clone(jobs))
	results := make([]symbol.Result, len(jobs))
	for i, j := range jobs {
		results[i] = j.result
	}
	return results, err
}

// run does the jobs in parallel, the heaviest first. It reorders them.
func (s *Symbolizer) run(ctx context.Context, jobs []*job) error {
	const waitingForDownloads = 4 // so that a small machine, too, fetches a few files at a time
	named := map[string]bool{}
	for _, j := range jobs {
		for i := range j.request.Addresses {
			j.weight += j.request.Addresses[i].Weight
		}
		named[j.request.Binary.Name] = true
	}
	if len(named) < len(jobs) { // some may turn out to be of one file
		defer s.sources.store().Reserve()()
	}
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(b.weight, a.weight) })
	var started atomic.Int64
	return parallel.Each(ctx, len(jobs), max(runtime.GOMAXPROCS(0), waitingForDownloads), func(_, i int) (err error) {
		j := jobs[i]
		s.options.Progress(fmt.Sprintf("symbolizing %s (%d of %d)", locate.BaseName(j.request.Binary.Name), started.Add(1), len(jobs)))
		j.result, err = j.sources.chain.Symbolize(ctx, j.request)
		return err
	})
}

// A plan gathers the requests of many profiles into one job for each binary.
type plan struct {
	jobs  []*job
	byKey map[jobKey]*job
}

type job struct {
	sources *sources
	request symbol.Request
	weight  float64
	result  symbol.Result
}

// A jobKey is all that an answer can depend on, other than mappings and addresses.
type jobKey struct {
	sources *sources
	binary  symbol.Binary
	machine string
	profile int // -1 if other profiles may share the job
}

// keyOf lets profiles share a job only where an ID, or the place of the kernel, shows that they ran the same code.
// Otherwise each profile's addresses are evidence of their own.
func keyOf(from *sources, profile int, request symbol.Request) jobKey {
	env := request.Env
	switch {
	case request.Binary.Kind.InKernel() && env.Kernel.AnchorAddress != 0:
		return jobKey{from, request.Binary, fmt.Sprint(env.Hostname, env.OSRelease, env.Arch, env.Kernel), -1}
	case request.Binary.Kind == symbol.UserFile && request.Binary.BuildID.Unique() != "":
		return jobKey{from, request.Binary, env.Hostname, -1}
	}
	return jobKey{from, request.Binary, fmt.Sprint(env), profile}
}

// A share is the part of a job that one profile asked for.
type share struct {
	job      *job
	from, to int
}

func (p *plan) add(from *sources, profile int, request symbol.Request) share {
	key := keyOf(from, profile, request)
	j := p.byKey[key]
	if j == nil {
		if p.byKey == nil {
			p.byKey = map[jobKey]*job{}
		}
		// Most jobs have one profile. For another, append copies what is clipped.
		request.Mappings, request.Addresses = slices.Clip(request.Mappings), slices.Clip(request.Addresses)
		j = &job{sources: from, request: request}
		p.byKey[key], p.jobs = j, append(p.jobs, j)
		return share{j, 0, len(request.Addresses)}
	}
	first, firstMapping := len(j.request.Addresses), len(j.request.Mappings)
	j.request.Mappings = append(j.request.Mappings, request.Mappings...)
	j.request.Addresses = append(j.request.Addresses, request.Addresses...)
	for i := range request.Addresses {
		j.request.Addresses[first+i].Mapping += firstMapping
	}
	return share{j, first, len(j.request.Addresses)}
}

func (s share) result() symbol.Result {
	return symbol.Result{Frames: s.job.result.Frames[s.from:s.to], Attempts: s.job.result.Attempts}
}
