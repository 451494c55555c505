package perfetto

import (
	"encoding/hex"

	"github.com/profsym/profsym/symbol"
)

// buildID reads the bytes of a GNU note, or the text that some producers write instead.
func buildID(raw string) symbol.BuildID {
	const guidSize = 16
	// Chrome writes a GUID and an age of a few digits. Text of 40 digits is a GNU build ID.
	if id := symbol.ParseBreakpadID(raw, true); id != "" && len(raw) < 2*guidSize+8 {
		return id
	}
	// No hash of 32 bytes or more consists of hex digits by chance.
	if id, err := hex.DecodeString(raw); err == nil && len(id) >= guidSize {
		return symbol.BuildIDOf(id)
	}
	return symbol.BuildIDOf([]byte(raw))
}
