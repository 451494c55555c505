package profsym

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// packedNotes tells of the symbol paths in which a search finds nothing, since they are still packed.
func packedNotes(paths []string) []symbol.Note {
	var notes []symbol.Note
	for _, path := range paths {
		if text := whyPacked(path); text != "" {
			notes = append(notes, symbol.Note{
				Code: "packed-symbol-path", Text: text, Remedy: "unpack it, and give the result with --symbol-path",
			})
		}
	}
	return notes
}

func whyPacked(path string) string {
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.IsDir() && holdsOnlyPacked(path):
		return path + " holds archives or compressed files, which profsym does not look into"
	case info.Mode().IsRegular() && isPacked(path):
		return path + " is an archive or a compressed file, which profsym does not look into"
	}
	return ""
}

// holdsOnlyPacked passes a build tree, whose archives are there for other reasons.
func holdsOnlyPacked(path string) bool {
	const sample = 64 // a store of symbols may be huge
	folder, err := os.Open(path)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(sample)
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !isPacked(filepath.Join(path, name)) })
}

func isPacked(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	switch ending := filepath.Ext(name); ending {
	case ".zip", ".apk", ".aab", ".aar", ".deb", ".ddeb", ".rpm", ".tar", ".tgz", ".txz", ".7z", ".bz2", ".lz4":
		return true
	case ".gz", ".xz", ".zst":
		return strings.HasSuffix(name, ".tar"+ending) || !mayBeKernels(path)
	}
	return false
}

// mayBeKernels tells the names under which the kernel's symbolizer reads compressed files.
func mayBeKernels(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "kernel_symbols" ||
		slices.ContainsFunc([]string{"vmlinux", "kallsyms", "System.map", ".ko."}, func(part string) bool {
			return strings.Contains(filepath.Base(path), part)
		})
}
