package binaries

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/binaries/evidence"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// This file chooses among files by evidence, for a binary that the profile gives no build ID for.

// namesakes is the store's entry for a search by name. It says nothing of any request.
type namesakes struct {
	name     string
	files    []locate.Namesake
	failures []symbol.Attempt
	ids      []symbol.BuildID // of the other symbol files with the name, if there is no object file
}

// Size is 0 for a miss, like that of a build.
func (n *namesakes) Size() int64 {
	if len(n.files) == 0 {
		return 0
	}
	return searchSize(n.name, n.failures)
}

func (n *namesakes) Close() error { return nil }

func (s *Store) loadNamesakes(ctx context.Context, parts *Lease, query Query) (*namesakes, error) {
	n := &namesakes{name: query.Name}
	n.files, n.failures = s.Finder.Namesakes(ctx, parts.Open, query.Query)
	parts.ExpireIn(locate.MissLifetime)
	if len(n.files) > 0 {
		return n, nil
	}
	for _, format := range symbolFormats() {
		wanted := locate.SymbolFileQuery{Role: format.Role, Paths: format.Paths(locate.BaseName(query.Name), "")}
		s.Finder.FindSymbolFile(ctx, wanted, func(a *symbol.Attempt, _ bool) (bool, error) {
			parts.watch(a.Path)
			n.ids = append(n.ids, format.Identify(a.Path, object.ReadHead(a.Path, make([]byte, object.HeadSize)))...)
			return false, locate.ErrUnrelated
		})
	}
	slices.Sort(n.ids)
	n.ids = slices.Compact(n.ids)
	return n, nil
}

// A candidate is one build among the namesakes.
type candidate struct {
	locate.Namesake // the file that stands for it
	history
	verdict evidence.Verdict
	outside int      // how many return addresses lie outside its code
	callers []uint64 // the link-time addresses that were judged
}

// trusted reports whether the file is the one that ran, with no evidence to the contrary.
func (c candidate) trusted() bool {
	return c.proven || c.ran && (c.verdict.IsClean() || c.verdict.Proves())
}

// compare puts the likelier build first. Zero means that nothing tells them apart.
func (c candidate) compare(other candidate) int {
	rank := func(c candidate) int {
		switch {
		case c.Origin == locate.Given:
			return 0
		case c.proven, c.ran && c.verdict.IsClean():
			return 1
		}
		return 2
	}
	return cmp.Or(
		cmp.Compare(rank(c), rank(other)), c.verdict.Compare(other.verdict),
		cmp.Compare(c.outside, other.outside), cmp.Compare(c.Origin, other.Origin))
}

// chooseByName returns a query for each build that the request may be of, and tells c what it refused or doubts.
func (p *Programs) chooseByName(ctx context.Context, request symbol.Request, query Query, c *Choice) ([]Query, error) {
	c.lease = p.Store.Lease()
	found, err := Borrow(ctx, c.lease, query.key("namesakes"), func(ctx context.Context, parts *Lease) (*namesakes, error) {
		return p.Store.loadNamesakes(ctx, parts, query)
	})
	if err != nil {
		return nil, err
	}
	c.refused = slices.Clone(found.failures)
	var candidates []candidate
	err = mmap.Guard(func() (err error) {
		candidates, err = p.judge(ctx, request, query, p.group(request, found.files, c), c)
		return err
	})
	if err != nil {
		return nil, ctx.Err() // else a file shrank, and the request gets no names
	}
	var queries []Query
	var names []string
	for _, id := range found.ids {
		query.BuildID = id
		queries = append(queries, query)
		names = append(names, "the one with the ID "+string(id))
	}
	for _, candidate := range candidates {
		query.Paths = []string{candidate.Path}
		queries = append(queries, query)
		names = append(names, candidate.Path)
	}
	c.doubt, c.tied = doubtOf(candidates, names), len(names) > 1
	if len(queries) > 0 { // the search for that build lists the places that it finds empty
		c.refused = slices.DeleteFunc(c.refused, func(a symbol.Attempt) bool { return a.Outcome == symbol.FileNotFound })
	}
	return queries, nil
}

func doubtOf(best []candidate, names []string) string {
	const noID = "the profile has no build ID for it"
	switch {
	case len(names) > 1:
		return fmt.Sprintf("%s, and %d builds fit equally, so only what they agree on is named: %s", noID, len(names), strings.Join(names[:min(len(names), 5)], ", "))
	case len(best) == 0:
		return "matched by name: " + noID
	case best[0].changed != "":
		return fmt.Sprintf("matched by its return addresses alone: %s, and %s", noID, best[0].changed)
	case best[0].verdict.Proves(), best[0].trusted():
		return ""
	case !best[0].verdict.IsClean():
		return fmt.Sprintf("matched by name: %s, and %s", noID, misfits(best[0].verdict))
	}
	return "matched by name: " + noID + ", and too few return addresses to check it by"
}

func misfits(v evidence.Verdict) string {
	if v.Strays > v.Misfit {
		return fmt.Sprintf("%d of the profile's %d sampled addresses that were checked lie within an instruction in it", v.Strays, v.Leaves)
	}
	return fmt.Sprintf("%d of the profile's %d return addresses that were checked follow no call in it", v.Misfit, v.Misfit+v.Fit)
}

func (c *Choice) refuse(path, why string) {
	c.refused = append(c.refused, locate.Failure(path, symbol.RoleObject, &locate.Mismatch{
		Detail: why, Remedy: "give the build that was recorded with --symbol-path; a profile with build IDs, as from perf record --buildid-mmap, finds its own",
	}))
}

// group refuses the files that cannot be the recorded one whatever its addresses, and joins the rest into builds.
func (p *Programs) group(request symbol.Request, files []locate.Namesake, c *Choice) (candidates []candidate) {
	for _, file := range files {
		if why := cmp.Or(wrongKind(file.File, request), wrongExports(file.File, request)); why != "" {
			c.refuse(file.Path, why)
			continue
		}
		next := candidate{Namesake: file, history: history{ran: file.Origin == locate.Mirrored}}
		if p.recordedHere(request) && isAtRecordedPath(file, request) {
			next.history = historyOf(file.File, request)
		}
		if slices.Contains(p.Store.Finder.Config().SymbolPaths, file.Path) { // the user vouches for this very file
			next.changed = ""
		}
		at := slices.IndexFunc(candidates, func(known candidate) bool {
			return known.ID() == file.ID() && (file.ID() != "" || known.SameCode(file.File))
		})
		if at < 0 {
			candidates = append(candidates, next)
			continue
		}
		known := &candidates[at]
		if !file.DebugOnly && (known.DebugOnly || next.ran && !known.ran && known.Origin != locate.Given) {
			next.Origin = min(next.Origin, known.Origin)
			*known = next
		}
	}
	return candidates
}

// wrongKind returns why a file is for another machine or toolchain than the profile, or "".
func wrongKind(file *object.File, request symbol.Request) string {
	narrow := map[string]string{"x86_64": "i386", "aarch64": "arm"} // what else a machine runs
	arch := object.NormalArch(request.Env.Arch)
	if arch != "" && file.Arch != arch && file.Arch != narrow[arch] && (narrow[file.Arch] != "" || narrow[arch] != "") {
		return fmt.Sprintf("it is for %s, and the profile is from %s", file.Arch, request.Env.Arch)
	}
	// An ID that many builds share still rules out the others.
	if id := request.Binary.BuildID; id != "" && !id.Matches(file.BuildID) && !id.Matches(file.GoBuildID) {
		return "its build ID is " + string(cmp.Or(file.BuildID, "missing"))
	}
	return ""
}
