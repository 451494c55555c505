package lookup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// A Server answers requests in the order in which they come.
type Server struct {
	options *Options
	modules modules
	warn    func(message string)

	reported    map[string]bool
	lacksObject bool
}

// NewServer returns a server that tells warn of files and lines that it cannot use.
func NewServer(options *Options, open Opener, warn func(message string)) *Server {
	return &Server{options: options, modules: modules{open: open}, warn: warn, reported: map[string]bool{}}
}

// Close gives up the binary that is open.
func (s *Server) Close() { s.modules.close() }

// LacksObject reports whether the binary of --obj could not be opened. The user has been told why.
func (s *Server) LacksObject() bool { return s.lacksObject }

// report tells the user of each error in a module's files once.
func (s *Server) report(m *module) {
	const most = 1 << 12
	s.lacksObject = s.lacksObject || m.err != nil && m.name != "" && m.name == s.options.object
	for _, message := range m.errors() {
		if len(s.reported) == most {
			clear(s.reported)
		}
		if !s.reported[message] {
			s.reported[message] = true
			s.warn(message)
		}
	}
}

// Serve answers the arguments or, without any, each line of in as soon as it has come.
// No request ends it but, as in GNU's tool, the binary of addr2line must be there.
func (s *Server) Serve(ctx context.Context, out io.Writer, in io.Reader, arguments []string) error {
	if s.options.Tool == Addr2line {
		if err := s.modules.get(ctx, s.options.object).err; err != nil {
			return err
		}
	}
	if s.options.style == "JSON" && s.options.pretty {
		out = indenter{out}
	}
	p := parser{Options: s.options}
	var requests []request
	if len(arguments) > 0 {
		for _, argument := range arguments {
			requests = append(requests, p.parse(argument))
		}
		return s.answerArguments(ctx, out, requests)
	}
	for batches := newBatcher(in); ; {
		lines, err := batches.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		requests = slices.Grow(requests[:0], strings.Count(lines, "\n")+1)
		for line := range strings.Lines(lines) {
			// On a pipe the caller may be waiting for the answer to a blank line.
			if !batches.isFile || strings.TrimSpace(line) != "" {
				requests = append(requests, p.parse(line))
			}
		}
		if err := s.answer(ctx, out, requests); err != nil {
			return err
		}
	}
}

// answerArguments makes one array of JSON answers.
func (s *Server) answerArguments(ctx context.Context, out io.Writer, requests []request) error {
	if s.options.style != "JSON" {
		return s.answer(ctx, out, requests)
	}
	var lines bytes.Buffer
	if err := s.answer(ctx, &lines, requests); err != nil {
		return err
	}
	_, err := io.WriteString(out, "["+strings.ReplaceAll(strings.TrimSuffix(lines.String(), "\n"), "\n", ",")+"]\n")
	return err
}

// answer answers a batch, with one lookup for each binary in it.
func (s *Server) answer(ctx context.Context, out io.Writer, requests []request) error {
	if len(requests) == 0 {
		return nil
	}
	if first := requests[0].source; !slices.ContainsFunc(requests, func(r request) bool { return r.source != first }) {
		return s.answerAlike(ctx, requests, func(answers []byte, _ []int) error {
			_, err := out.Write(answers)
			return err
		})
	}
	var sources []source
	groups := map[source][]int{}
	for i, r := range requests {
		if groups[*r.source] == nil {
			sources = append(sources, *r.source)
		}
		groups[*r.source] = append(groups[*r.source], i)
	}
	all := make([][]byte, len(requests))
	for _, source := range sources {
		places := groups[source]
		alike := make([]request, len(places))
		for i, place := range places {
			alike[i] = requests[place]
		}
		err := s.answerAlike(ctx, alike, func(answers []byte, ends []int) error {
			answers, start := bytes.Clone(answers), 0
			for _, end := range ends {
				all[places[0]], places, start = answers[start:end], places[1:], end
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	_, err := out.Write(slices.Concat(all...))
	return err
}

// An emitter takes some answers and where each ends. It keeps neither.
type emitter func(answers []byte, ends []int) error

// answerAlike answers requests of one kind about one binary.
func (s *Server) answerAlike(ctx context.Context, requests []request, emit emitter) error {
	source, p := requests[0].source, printer{Options: s.options}
	err := source.fault
	if err != nil {
		s.warn(err.Error())
	} else {
		p.module = s.modules.get(ctx, source.module)
		err = p.module.err
		defer s.report(p.module)
	}
	if err == nil && source.kind == code {
		return s.answerCode(ctx, p, requests, emit)
	}
	var out []byte
	ends := make([]int, len(requests))
	for i, r := range requests {
		switch {
		case err != nil:
			out = p.failure(out, r, err)
		case source.kind == frame:
			out = p.frame(out, r)
		default:
			if variable, err := p.module.binary.Variable(ctx, p.linked(r)); err != nil {
				out = p.failure(out, r, err)
			} else {
				out = p.data(out, r, variable)
			}
		}
		ends[i] = len(out)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return emit(out, ends)
}

// linked returns the link-time address that a request means.
func (p printer) linked(r request) uint64 {
	address := r.address - p.adjust
	// llvm-symbolizer shifts only for Windows, so its other callers may send link-time addresses.
	if file := p.module.binary.Object(); p.shift && (file == nil || file.IsPE() || address < file.Base()) {
		address, _ = p.module.binary.LinkAddress(&symbol.Mapping{Space: symbol.ModuleOffset}, address) // 0 has no name
	}
	if p.untag && r.source.kind == data { // HWASan tags the addresses of variables
		address = uint64(int64(address<<8) >> 8)
	}
	return address
}

// answerCode looks all addresses up at once. Demangling and printing can cost more than that.
func (s *Server) answerCode(ctx context.Context, p printer, requests []request, emit emitter) error {
	addresses := make([]uint64, len(requests))
	for i, r := range requests {
		addresses[i] = p.linked(r)
	}
	answers, err := p.module.binary.Lookup(ctx, addresses)
	if err != nil {
		return err
	}
	return printPages(ctx, len(requests), func(g *page, from, to int) error {
		text, ends := g.text, g.ends
		err := answers.Visit(from, to, func(i int, frames []symbol.Frame) bool {
			text = p.code(text, requests[i], addresses[i], frames)
			ends = append(ends, len(text))
			return true
		})
		g.text, g.ends = text, ends
		return err
	}, emit)
}
