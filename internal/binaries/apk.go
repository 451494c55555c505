package binaries

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/symbol"
)

// This file serves libraries that were mapped straight out of an APK, where the profile has only the APK's path and an offset.

// An apkLibrary is a member of an APK, and the part of a request that lies in it.
type apkLibrary struct {
	label   string
	request symbol.Request
	indexes []int // of its addresses in the whole request
}

// symbolizeAPK asks each file that may be the APK. Those that the evidence proves count before the others,
// and where several remain, only what they agree on is named.
func (p *Programs) symbolizeAPK(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	apks := p.Store.Finder.APKs(ctx, p.query(request).Query)
	if len(apks) == 0 {
		return p.symbolizeFile(ctx, request)
	}
	result := symbol.Result{Frames: make([][]symbol.Frame, len(request.Addresses))}
	const unverified, proved = 1, 2
	trust := make([]int, len(request.Addresses))
	for _, apk := range apks {
		libraries, err := p.librariesIn(apk, request)
		if err != nil {
			result.Attempts = append(result.Attempts, locate.Failure(apk.Path, symbol.RoleObject, err))
		}
		for _, library := range libraries {
			own := *p
			own.options.PathFor = func(symbol.Binary) string { return library.label }
			part, err := own.symbolizeFile(ctx, library.request)
			if err != nil {
				return symbol.Result{}, err
			}
			for _, a := range part.Attempts {
				if !slices.Contains(result.Attempts, a) {
					result.Attempts = append(result.Attempts, a)
				}
			}
			used := slices.IndexFunc(part.Attempts, symbol.Attempt.Used)
			if used < 0 {
				continue
			}
			level := proved
			if part.Attempts[used].Unverified {
				level = unverified
			}
			for i, at := range library.indexes {
				if level > trust[at] {
					trust[at] = level
					result.Frames[at] = part.Frames[i]
				} else if level == trust[at] {
					result.Frames[at] = agreed(result.Frames[at], part.Frames[i])
				}
			}
		}
	}
	return result, ctx.Err()
}

// librariesIn divides a request among the members that its mappings begin in.
func (p *Programs) librariesIn(apk locate.APK, request symbol.Request) ([]*apkLibrary, error) {
	if apk.Origin == locate.OnThisMachine && p.recordedHere(request) && !request.Env.End.IsZero() {
		if info, err := os.Stat(apk.Path); err == nil && info.ModTime().After(request.Env.End) {
			return nil, locate.Mismatchf("it was written after the recording")
		}
	}
	var libraries []*apkLibrary
	mappings := slices.Clone(request.Mappings)
	libraryOf := make([]*apkLibrary, len(mappings))
	for i := range mappings {
		m := &mappings[i]
		member, start, found := apk.MappedAt(cmp.Or(m.StartOffset, m.Offset))
		if !found || m.StartOffset != 0 && m.StartOffset != start {
			continue
		}
		if m.Space == symbol.RelativePC && m.StartOffset == 0 { // its addresses count from an unknown place
			continue
		}
		m.StartOffset = start
		label := archive.Label(apk.Path, member)
		at := slices.IndexFunc(libraries, func(known *apkLibrary) bool { return known.label == label })
		if at < 0 {
			at = len(libraries)
			name := strings.TrimSuffix(request.Binary.Name, host.DeletedMark) + "!" + path.Base(member.Name)
			binary := symbol.Binary{Kind: request.Binary.Kind, Name: name}
			libraries = append(libraries, &apkLibrary{label: label, request: symbol.Request{Env: request.Env, Binary: binary, Mappings: mappings}})
		}
		libraryOf[i] = libraries[at]
	}
	for i, address := range request.Addresses {
		if address.Mapping >= 0 && address.Mapping < len(libraryOf) && libraryOf[address.Mapping] != nil {
			library := libraryOf[address.Mapping]
			library.request.Addresses = append(library.request.Addresses, address)
			library.indexes = append(library.indexes, i)
		}
	}
	if len(libraries) == 0 {
		return nil, cmp.Or(apk.Err(), locate.Mismatchf("it has no uncompressed library at the recorded offset"))
	}
	return libraries, nil
}
