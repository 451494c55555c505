package binaries

import (
	"context"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/binaries/evidence"
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/symbol"
)

// Every machine has a /lib/x86_64-linux-gnu/libc.so.6, and a log from a bug report has too few frames to refute it.

// isStranger reports whether a file is one of this machine's system that nothing in a log speaks for, or anything against.
// addresses are the log's link-time addresses in it. Call it under mmap.Guard.
func isStranger(ctx context.Context, c candidate, request symbol.Request, addresses []uint64) bool {
	inFolder := func(folder string) bool { return strings.HasPrefix(request.Binary.Name, folder) }
	if !request.Env.FromLog || c.Origin != locate.OnThisMachine || !slices.ContainsFunc([]string{"/lib", "/usr/", "/bin/", "/sbin/"}, inFolder) {
		return false
	}
	if c.verdict.Misfit > 0 {
		return !c.verdict.Proves()
	}
	matchesExports := slices.ContainsFunc(request.Mappings, func(m symbol.Mapping) bool { return m.Space == symbol.SymbolOffset })
	if matchesExports || c.verdict.Fit > 0 {
		return false
	}
	// The innermost frame of most logs is a return address too, though it need not be.
	all, err := evidence.Judge(ctx, evidence.Code(c.File), slices.Clone(addresses))
	return err != nil || all.Fit < len(addresses)
}

func (c *Choice) refuseStranger(path string) {
	c.refused = append(c.refused, locate.Failure(path, symbol.RoleObject, &locate.Mismatch{
		Detail: "the log has no build ID for it, and its addresses do not show that it was written with this build",
		Remedy: "give the build that wrote the log with --symbol-path, even if that is this file",
	}))
}
