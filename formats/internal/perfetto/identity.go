package perfetto

import (
	"cmp"
	"hash/crc32"
	"math"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// appendIdentity adds to a line what tells its function from others, where the name that a trace has for it may not:
// that of a lambda or a closure, or one without its scopes.
func appendIdentity(line wire.Message, frame *symbol.Frame) wire.Message {
	lost := frame.QualifiedName
	if lost == "" {
		lost = model.RustHash(frame.LinkageName)
	}
	disambiguator := model.Disambiguator(frame)
	switch {
	case lost == "" && disambiguator == 0:
		return line
	case frame.StartLine != 0: // with a disambiguator, so that the frame is written alike once it has been read back
		return line.Uint(lineStartLine, uint64(frame.StartLine)).Uint(lineDisambiguator, uint64(cmp.Or(disambiguator, math.MaxInt32)))
	case disambiguator == 0:
		disambiguator = crc32.ChecksumIEEE([]byte(lost))
	}
	return line.Uint(lineDisambiguator, uint64(disambiguator)).Optional(lineColumn, uint64(frame.Column))
}

func readIdentity(frame *symbol.Frame, line []byte) {
	for f := wire.Walk(line); f.Next(); {
		switch f.Number {
		case lineStartLine:
			frame.StartLine = max(0, int(int32(f.Value)))
		case lineDisambiguator:
			frame.Disambiguator = uint32(f.Value)
		case lineColumn:
			frame.Column = max(0, int(int32(f.Value)))
		}
	}
}
