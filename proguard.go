package profsym

import (
	"context"
	"fmt"
	"os"

	"github.com/profsym/profsym/formats"
	"github.com/profsym/profsym/internal/bundle"
	"github.com/profsym/profsym/internal/input"
)

// A ProguardMap is the mapping file that ProGuard or R8 wrote for an app.
type ProguardMap struct {
	Path string
	// Package is the app's package name. If it is empty, the map serves the one app whose frames it fits.
	Package string
}

// readProguardMap reads a map, which messages call by a name.
func readProguardMap(ctx context.Context, name string, m ProguardMap, maxDecompressed int64) (*formats.ProguardMap, error) {
	if info, err := os.Stat(m.Path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s: it is a folder; give the mapping.txt inside", name)
	}
	in, err := input.Open(ctx, m.Path, maxDecompressed)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return formats.ReadProguardMap(name, m.Package, in)
}

func readProguardMaps(o Options) ([]*formats.ProguardMap, error) {
	var all []*formats.ProguardMap
	for _, m := range o.ProguardMaps {
		read, err := readProguardMap(context.Background(), m.Path, m, o.MaxDecompressed)
		if err != nil {
			return nil, err
		}
		all = append(all, read)
	}
	return all, nil
}

// bundledProguardMaps returns the maps for a bundle's input: the user's, or else those that it was made with.
func (s *Symbolizer) bundledProguardMaps(ctx context.Context, name string, b *bundle.Unpacked) ([]*formats.ProguardMap, error) {
	if len(s.proguardMaps) > 0 {
		return s.proguardMaps, nil
	}
	var all []*formats.ProguardMap
	for _, m := range b.ProguardMaps {
		read, err := readProguardMap(ctx, name+":"+m.File, ProguardMap{Path: b.Path(m.File), Package: m.Package}, s.options.MaxDecompressed)
		if err != nil {
			return nil, err
		}
		all = append(all, read)
	}
	return all, nil
}
