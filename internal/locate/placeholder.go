package locate

import "github.com/profsym/profsym/symbol"

// Telling returns id, or none if it is one that unrelated programs share.
//
// Go's linker makes the GNU build ID and the Mach-O UUID from a hash of Go's own build ID, which Bazel
// sets to "redacted". The hash differs between releases. An empty Go build ID gives no ID, or zeros.
func Telling(id symbol.BuildID) symbol.BuildID {
	for _, shared := range [...]symbol.BuildID{
		"4976e6500ffe27c99db6bfc5dabb045d27ccf7b0", "4976e6500ffe37c9ddb6bfc5dabb045d", // Go 1.22 and 1.23
		"b78919aff001d8366249403a2544fba2d833084f", "b78919aff0013836e249403a2544fba2", // Go 1.24
		"498919aff001d8366249403a2544fba2d833084f", "498919aff0013836e249403a2544fba2", // since Go 1.25
	} {
		if id.Matches(shared) {
			return ""
		}
	}
	return id
}
