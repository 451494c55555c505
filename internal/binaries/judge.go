package binaries

import (
	"context"
	"slices"

	"github.com/profsym/profsym/internal/base/mmap"
	"github.com/profsym/profsym/internal/binaries/evidence"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// judge tests each build against the request's addresses, and returns those that fit best.
func (p *Programs) judge(ctx context.Context, request symbol.Request, query Query, candidates []candidate, c *Choice) (best []candidate, err error) {
	for _, next := range candidates {
		addresses, indexes := linkAddresses(next.File, request)
		inCode, leaves := 0, []uint64(nil)
		for i, address := range addresses {
			isCaller := request.Addresses[indexes[i]].Caller
			switch {
			case next.InCode(address) && isCaller:
				next.callers = append(next.callers, address)
				inCode++
			case next.InCode(address):
				inCode++
				if request.Addresses[indexes[i]].Leaf {
					leaves = append(leaves, address)
				}
			case isCaller:
				next.outside++
			}
		}
		next.verdict, err = p.verdictOn(ctx, next.File, query, next.callers)
		if !next.proven {
			next.verdict.JudgeLeaves(next.File, leaves)
		}
		switch {
		case err != nil:
			return nil, err
		case next.proven:
			best = append(best, next)
		case next.changed != "" && (!next.verdict.Proves() || !next.verdict.IsClean()):
			c.refuse(next.Path, next.changed)
		case 2*inCode < len(request.Addresses) && request.Mappings[0].Space != symbol.LinkTime:
			c.refuse(next.Path, "most of the profile's addresses lie outside its code")
		case next.verdict.Refutes():
			c.refuse(next.Path, misfits(next.verdict))
		case isStranger(ctx, next, request, addresses):
			c.refuseStranger(next.Path)
		default:
			best = append(best, next)
		}
	}
	slices.SortStableFunc(best, candidate.compare)
	best = slices.DeleteFunc(slices.Clone(best), func(c candidate) bool { return c.compare(best[0]) != 0 })
	if len(best) < 2 || slices.ContainsFunc(best, func(c candidate) bool { return !c.DebugOnly }) {
		return best, nil
	}
	return p.breakTieByRows(ctx, query, best)
}

// breakTieByRows chooses among debug files without call site entries, such as those of gcc -O0.
// Many calls end a row of the line table, but too few to refuse a file by: only a clear lead counts.
func (p *Programs) breakTieByRows(ctx context.Context, query Query, tied []candidate) ([]candidate, error) {
	counts := make([]int, len(tied))
	for i, c := range tied {
		query.Paths = []string{c.Path}
		b, err := p.Store.Open(ctx, query)
		if err != nil {
			return nil, err
		}
		counts[i], err = b.countRowEnds(ctx, c.callers)
		b.Close()
		if err != nil {
			return nil, err
		}
	}
	var best []candidate
	for i, c := range tied {
		if slices.Max(counts) < 2*counts[i]+3 {
			best = append(best, c)
		}
	}
	return best, nil
}

// countRowEnds returns how many of the addresses are the last byte of a row.
func (b *Binary) countRowEnds(ctx context.Context, addresses []uint64) (count int, err error) {
	var pairs []uint64
	for _, address := range addresses {
		pairs = append(pairs, address, address+1)
	}
	frames, err := b.Frames(ctx, pairs)
	for pair := range slices.Chunk(frames, 2) {
		if symbol.HasLines(pair[0]) && symbol.HasLines(pair[1]) && (pair[0][0].Line != pair[1][0].Line || pair[0][0].Column != pair[1][0].Column) {
			count++
		}
	}
	return count, err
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
