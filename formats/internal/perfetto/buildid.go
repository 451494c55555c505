package perfetto

import (
	"encoding/hex"
	"slices"

	"github.com/profsym/profsym/symbol"
)

// buildID reads the bytes of a GNU note, or the text that some producers write instead.
func buildID(raw string) symbol.BuildID {
	const guid = 16
	if len(raw) == 2*guid+1 { // Breakpad's: the first bytes as a GUID, then an age
		if id, err := hex.DecodeString(raw[:2*guid]); err == nil {
			slices.Reverse(id[0:4])
			slices.Reverse(id[4:6])
			slices.Reverse(id[6:8])
			return symbol.BuildIDOf(id)
		}
	}
	// No hash of 32 bytes or more consists of hex digits by chance.
	if id, err := hex.DecodeString(raw); err == nil && len(id) >= guid {
		return symbol.BuildIDOf(id)
	}
	return symbol.BuildIDOf([]byte(raw))
}
