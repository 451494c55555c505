package formats

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/profsym/profsym/formats/internal/flamegraph"
	"github.com/profsym/profsym/formats/internal/folded"
	"github.com/profsym/profsym/formats/internal/logs"
	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/otlp"
	"github.com/profsym/profsym/formats/internal/perf"
	"github.com/profsym/profsym/formats/internal/perfetto"
	"github.com/profsym/profsym/formats/internal/perfscript"
	"github.com/profsym/profsym/formats/internal/pprof"
	"github.com/profsym/profsym/formats/internal/top"
	"github.com/profsym/profsym/internal/input"
)

// Info describes a format to a program that names and places files.
type Info struct {
	Format Format
	// Endings are those of its files' names. For a Writable format they choose it, and new files get the first.
	Endings []string
	// Writable says that any profile can be converted to it.
	Writable bool
	// Text says that it is fit for a terminal.
	Text bool
	// Viewer tells a user how to open a file, for which FILE stands. It may be empty.
	Viewer string
}

// A row is all that the package knows of a format.
type row struct {
	Info

	recognize func(head []byte) bool       // by the first bytes
	search    func(content io.Reader) bool // anywhere in the content, once no format has recognised those
	read      func(context.Context, model.Input, model.ReadOptions) (*model.Profile, error)
	inMemory  bool // read holds the whole content

	write        func(io.Writer, *model.Profile, model.WriteOptions) error
	sharedFrames bool // write stores an address's inlined frames once, not in every stack
}

// table has one row for each format. Content is of the last format that recognises it, so the loosest test comes first.
func table() []row {
	return []row{
		{
			Info:         Info{Format: Pprof, Endings: []string{".pb.gz", ".pprof"}, Viewer: "open it with: go tool pprof -http=: FILE"},
			recognize:    pprof.Recognize,
			read:         pprof.Read,
			inMemory:     true,
			write:        pprof.Write,
			sharedFrames: true,
		},
		{
			Info:      Info{Format: Perfetto, Endings: []string{".pftrace", ".perfetto-trace"}, Viewer: "open it at https://ui.perfetto.dev"},
			recognize: perfetto.Recognize,
			read:      perfetto.Read,
			write:     perfetto.Write,
		},
		{
			Info:         Info{Format: OTLP, Endings: []string{".otlp"}},
			recognize:    otlp.Recognize,
			read:         otlp.Read,
			inMemory:     true,
			write:        otlp.Write,
			sharedFrames: true,
		},
		{
			Info:      Info{Format: PerfData, Endings: []string{".data"}},
			recognize: perf.Recognize,
			read:      perf.Read,
		},
		{
			Info:   Info{Format: Sanitizer, Endings: []string{".txt", ".log"}, Text: true},
			search: logs.Recognize,
			read:   logs.Read,
		},
		{Info: Info{Format: Flamegraph, Endings: []string{".html", ".htm"}, Viewer: "open it in a browser"}, write: flamegraph.Write},
		{Info: Info{Format: Folded, Endings: []string{".folded"}, Text: true}, write: folded.Write},
		{Info: Info{Format: Top, Text: true}, write: top.Write},
		{Info: Info{Format: PerfScript, Text: true}, write: perfscript.Write},
	}
}

// rowOf returns the zero row for an unknown format.
func rowOf(format Format) row {
	for _, r := range table() {
		if r.Format == format {
			return r
		}
	}
	return row{}
}

// List describes every format.
func List() []Info {
	var list []Info
	for _, r := range table() {
		r.Writable = r.write != nil
		list = append(list, r.Info)
	}
	return list
}

// Recognize returns the format that [Read] would read decompressed content in, or "".
// It needs the first 4 KiB, or for a log as much as holds a report.
func Recognize(head []byte) Format {
	if format := recognizeHead(head[:min(len(head), input.HeadSize)]); format != "" {
		return format
	}
	return search(bytes.NewReader(head), int64(len(head)))
}

func recognizeHead(head []byte) Format {
	for _, r := range slices.Backward(table()) {
		if r.recognize != nil && r.recognize(head) {
			return r.Format
		}
	}
	return ""
}

func search(content io.ReaderAt, size int64) Format {
	for _, r := range table() {
		if r.search != nil && r.search(io.NewSectionReader(content, 0, size)) {
			return r.Format
		}
	}
	return ""
}
