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
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// This file chooses among files by evidence, for a binary that the profile gives no build ID for.

// namesakes is the store's entry for a search by name. It says nothing of any request.
type namesakes struct {
	files    []locate.Namesake
	failures []symbol.Attempt
	ids      []symbol.BuildID // of the other symbol files with the name, if there is no object file
}

func (n *namesakes) Size() int64  { return 0 }
func (n *namesakes) Close() error { return nil }

func (s *Store) loadNamesakes(ctx context.Context, parts *Lease, query Query) (*namesakes, error) {
	n := &namesakes{}
	n.files, n.failures = s.Finder.Namesakes(ctx, parts.Open, query.Query)
	parts.ExpireIn(locate.MissLifetime)
	if len(n.files) > 0 {
		return n, nil
	}
	for _, format := range symbolFormats() {
		s.Finder.FindSymbolFile(ctx, format.Role, "", format.Paths(locate.BaseName(query.Name), ""), func(a *symbol.Attempt, _ bool) error {
			parts.watch(a.Path)
			n.ids = append(n.ids, format.Identify(a.Path, object.ReadHead(a.Path, make([]byte, object.HeadSize)))...)
			return locate.ErrUnrelated // so that the search goes on
		})
	}
	slices.Sort(n.ids)
	n.ids = slices.Compact(n.ids)
	return n, nil
}

// A candidate is one build among the namesakes.
type candidate struct {
	locate.Namesake      // the file that stands for it
	ran             bool // it is at the recorded path, and nothing says that it has changed
	verdict         evidence.Verdict
}

// compare puts the likelier build first. Zero means that nothing tells them apart.
func (c candidate) compare(other candidate) int {
	rank := func(c candidate) int {
		switch {
		case c.Origin == locate.Given:
			return 0
		case c.ran:
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(c), rank(other)), c.verdict.Compare(other.verdict), cmp.Compare(c.Origin, other.Origin))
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
	c.doubt = doubtOf(candidates, names)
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
	case best[0].verdict.Proves(), best[0].ran && best[0].verdict.Misfit == 0:
		return ""
	case best[0].verdict.Misfit > 0:
		return fmt.Sprintf("matched by name: %s, and %s", noID, misfits(best[0].verdict))
	}
	return "matched by name: " + noID + ", and too few return addresses to check it by"
}

func misfits(v evidence.Verdict) string {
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
		next := candidate{Namesake: file, ran: file.Origin == locate.Mirrored}
		why := cmp.Or(wrongKind(file.File, request), wrongExports(file.File, request))
		if why == "" && (file.Origin == locate.Mirrored || file.Origin == locate.OnThisMachine) && p.recordedHere(request) {
			next.ran, why = stillThere(file.File, request)
		}
		if why != "" {
			c.refuse(file.Path, why)
			continue
		}
		at := slices.IndexFunc(candidates, func(known candidate) bool {
			return known.ID() == file.ID() && (file.ID() != "" || known.SameCode(file.File))
		})
		switch {
		case at < 0:
			candidates = append(candidates, next)
		case !file.DebugOnly && (candidates[at].DebugOnly || next.ran && !candidates[at].ran && candidates[at].Origin != locate.Given):
			next.Origin = min(next.Origin, candidates[at].Origin)
			candidates[at] = next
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

// stillThere judges the file at the recorded path on the recording machine. It returns why that is a later one,
// or else whether it surely is the same.
func stillThere(file *object.File, request symbol.Request) (same bool, why string) {
	recorded, end := request.Binary, request.Env.End
	inode, generation := host.Inode(file.Path)
	switch {
	case strings.HasSuffix(recorded.Name, host.DeletedMark):
		return false, "that one had been deleted"
	case !end.IsZero() && file.Info != nil && file.Info.ModTime().After(end):
		return false, "it was written after the recording"
	case inode == recorded.Inode && generation != 0 && recorded.Generation != 0 && generation != recorded.Generation:
		return false, "it has taken the place of that one, whose inode had another generation"
	}
	return !end.IsZero() && (recorded.Inode == 0 || inode == recorded.Inode), ""
}

// judge tests each build against the request's addresses, and returns those that fit best.
func (p *Programs) judge(ctx context.Context, request symbol.Request, query Query, candidates []candidate, c *Choice) (best []candidate, err error) {
	for _, next := range candidates {
		addresses, indexes := linkAddresses(next.File, request)
		inCode, callers := 0, []uint64(nil)
		for i, address := range addresses {
			if next.InCode(address) {
				inCode++
			}
			if request.Addresses[indexes[i]].Caller && next.InCode(address) {
				callers = append(callers, address)
			}
		}
		if 2*inCode < len(request.Addresses) && request.Mappings[0].Space != symbol.LinkTime {
			c.refuse(next.Path, "most of the profile's addresses lie outside its code")
			continue
		}
		next.verdict, err = p.verdictOn(ctx, next.File, query, callers)
		switch {
		case err != nil:
			return nil, err
		case next.verdict.Refutes():
			c.refuse(next.Path, misfits(next.verdict))
		default:
			best = append(best, next)
		}
	}
	slices.SortStableFunc(best, candidate.compare)
	return slices.DeleteFunc(slices.Clone(best), func(c candidate) bool { return c.compare(best[0]) != 0 }), nil
}

func (p *Programs) verdictOn(ctx context.Context, file *object.File, query Query, callers []uint64) (evidence.Verdict, error) {
	if !file.DebugOnly || len(callers) == 0 {
		return evidence.Judge(ctx, evidence.Code(file), callers)
	}
	query.Paths = []string{file.Path}
	b, err := p.Store.Open(ctx, query)
	if err != nil {
		return evidence.Verdict{}, err
	}
	defer b.Close()
	return b.Judge(ctx, callers)
}

// Judge tests link-time addresses of callers against the binary's code or, without that, its DWARF call site entries.
func (b *Binary) Judge(ctx context.Context, callers []uint64) (verdict evidence.Verdict, err error) {
	err = mmap.Guard(func() (err error) {
		switch {
		case b.files.Code != nil:
			verdict, err = evidence.Judge(ctx, evidence.Code(b.files.Code), callers)
		case b.native != nil && b.native.DWARF() != nil:
			verdict, err = evidence.Judge(ctx, b.native.DWARF().CallSites, callers)
		}
		return err
	})
	return verdict, err
}
