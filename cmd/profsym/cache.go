package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/profsym/profsym"
	"github.com/profsym/profsym/internal/locate/archive"
	"github.com/profsym/profsym/internal/locate/cache"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
	"github.com/profsym/profsym/userspace"
)

const indexHelp = `Index binaries ahead of time, so that later runs need not read their debug info.

A PATH is a binary, a debug file, or a folder or archive of them. Without this command,
a large binary is indexed when it is met a second time.

OTLP profiles name a binary that has no build ID by a hash of the deployed file.
Index that file, with its debug file beside it or under --symbol-path.`

var errNoCache = usage("there is no cache: give --cache-dir, and not --no-cache")

func (p *program) indexCommand(sources *sourceFlags) *cobra.Command {
	return &cobra.Command{
		Use: "index PATH...", Short: "Fill the cache ahead of time", Long: indexHelp, Args: counted(1, -1, "a binary or a folder"),
		RunE: func(command *cobra.Command, paths []string) error {
			if sources.cacheDir() == "" {
				return errNoCache
			}
			archives := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isArchive(path) })
			s, err := sources.open(p.console, archives...) // for their dwz files
			if err != nil {
				return err
			}
			defer s.Close()
			var status error
			for _, path := range paths {
				err := p.indexPath(command.Context(), s, path)
				if command.Context().Err() != nil {
					return command.Context().Err()
				}
				if err != nil {
					p.console.fail(err)
					status = exitError(exitFailed)
				}
			}
			return status
		},
	}
}

// indexPath indexes a file, or whichever files in a folder or an archive can be.
func (p *program) indexPath(ctx context.Context, s *profsym.Symbolizer, path string) error {
	var files []string
	var damage error
	advice := "-v lists each"
	switch info, err := os.Stat(path); {
	case isArchive(path):
		files, damage = s.BinariesIn(ctx, path)
	case err == nil && info.IsDir():
		files, damage = binariesUnder(ctx, path)
		advice += ", and an archive is indexed only if it is named itself"
	default:
		return p.indexFile(ctx, s, path)
	}
	indexed := 0
	for _, file := range files {
		err := p.indexFile(ctx, s, file)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			indexed++
		case p.console.verbose:
			p.console.notify(err.Error())
		}
	}
	if damage == nil && indexed == 0 {
		return fmt.Errorf("%s: no binary in it has a build ID and DWARF; %s", path, advice)
	}
	return damage
}

func isArchive(path string) bool {
	head := object.ReadHead(path, make([]byte, object.HeadSize))
	return len(head) > 0 && !object.HasMagic(head) && (archive.HasName(path) || archive.HasContent(path, head))
}

func binariesUnder(ctx context.Context, folder string) (files []string, err error) {
	head := make([]byte, object.HeadSize)
	err = filepath.WalkDir(folder+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && len(object.Identify(file, head)) > 0 {
			files = append(files, file)
		}
		return ctx.Err()
	})
	return files, err
}

func (p *program) indexFile(ctx context.Context, s *profsym.Symbolizer, path string) error {
	binary, err := s.OpenBinary(ctx, userspace.Target{Path: path})
	if err != nil {
		return err
	}
	defer binary.Close()
	if _, err := binary.Index(ctx); err != nil {
		return fmt.Errorf("%s: not indexed: %w", path, err)
	}
	p.console.say(fmt.Sprintf("indexed %s (%s)", path, identityOf(path, binary.BuildID())))
	return nil
}

// identityOf says by what a profile finds a file's index, given its GNU build ID, if it has one.
func identityOf(path string, id symbol.BuildID) string {
	if id.Unique() != "" {
		return "build ID " + string(id)
	}
	file, err := object.Open(path, object.Options{})
	if err != nil { // such as a member of an archive
		return "no build ID"
	}
	defer file.Close()
	if file.ID() != "" {
		return "Go build ID " + string(file.ID())
	}
	return "htlhash " + string(append(file.IDs(), "")[0])
}

func (p *program) cacheCommand(sources *sourceFlags) *cobra.Command {
	with := func(do func(cache.Cache) error) func(*cobra.Command, []string) error {
		return func(*cobra.Command, []string) error {
			if sources.cacheDir() == "" {
				return errNoCache
			}
			return do(cache.Cache{Dir: sources.cacheDir(), MaxSize: sources.options.CacheSize})
		}
	}
	command := &cobra.Command{
		Use: "cache info|clean", Short: "Show or empty the cache of indexes and downloads", Args: counted(0, 0, ""),
		RunE: func(*cobra.Command, []string) error { return usage("give info or clean") },
	}
	command.AddCommand(
		&cobra.Command{Use: "info", Short: "Show where the cache is and what it holds", Args: counted(0, 0, ""), RunE: with(p.showCache)},
		&cobra.Command{Use: "clean", Short: "Empty the cache", Args: counted(0, 0, ""), RunE: with(cache.Cache.Clean)})
	return command
}

func (p *program) showCache(c cache.Cache) error {
	const mib = 1 << 20
	var indexes, downloads, members struct{ count, size int64 }
	for _, entry := range c.Entries() {
		switch {
		case entry.Kind == cache.Index:
			indexes.count++
			indexes.size += entry.Size
		case entry.Kind == cache.Member:
			members.count++
			members.size += entry.Size
		case entry.Kind.IsDownload():
			downloads.count++
			downloads.size += entry.Size
		}
	}
	return p.print("folder     "+c.Dir,
		fmt.Sprintf("indexes    %d, %.1f MiB", indexes.count, float64(indexes.size)/mib),
		fmt.Sprintf("downloads  %d, %.1f MiB", downloads.count, float64(downloads.size)/mib),
		fmt.Sprintf("unpacked   %d, %.1f MiB", members.count, float64(members.size)/mib),
		fmt.Sprintf("limit      %.1f MiB", float64(c.Limit())/mib))
}
