package bundle

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/profsym/profsym/symbol"
)

// A Binary is one that the input has addresses in, and the members that were collected for it.
type Binary struct {
	Name       string         `json:"name"`
	NameBytes  []byte         `json:"name_bytes,omitempty"` // the name, if it is not UTF-8, which a JSON string cannot hold
	BuildID    symbol.BuildID `json:"build_id,omitempty"`
	Inode      uint64         `json:"inode,omitempty"`
	Device     uint64         `json:"device,omitempty"`
	Generation uint64         `json:"generation,omitempty"`
	Object     string         `json:"object,omitempty"` // the binary itself, or failing that its debug file
	Files      []string       `json:"files"`            // empty if nothing was found

	// Unverified has those of the files that nothing proved to be the recorded ones, each with the reason.
	// It is nil in the bundles of releases that did not record this.
	Unverified map[string]string `json:"unverified"`
}

func newBinary(of symbol.Binary) Binary {
	binary := Binary{Name: of.Name, BuildID: of.BuildID, Inode: of.Inode, Device: of.Device, Generation: of.Generation}
	binary.Files, binary.Unverified = []string{}, map[string]string{}
	if !utf8.ValidString(of.Name) {
		binary.NameBytes = []byte(of.Name)
	}
	return binary
}

// A binaryKey is what tells the binaries of a manifest apart.
type binaryKey struct {
	name    string
	buildID symbol.BuildID
	inode   uint64
}

func (b Binary) key() binaryKey {
	if b.NameBytes != nil {
		return binaryKey{string(b.NameBytes), b.BuildID, b.Inode}
	}
	return binaryKey{b.Name, b.BuildID, b.Inode}
}

// entriesOf returns what the manifest says of a binary. The code that processes generate has one name and many entries.
func (u *Unpacked) entriesOf(binary symbol.Binary) []Binary {
	key := newBinary(binary).key()
	if u.entries[key] == nil {
		key.name = string([]rune(key.name)) // without name_bytes, JSON has put U+FFFD for each invalid byte
	}
	return slices.DeleteFunc(slices.Clone(u.entries[key]), func(entry Binary) bool {
		recorded := entry.Device != 0 || entry.Generation != 0
		return recorded && (entry.Device != binary.Device || entry.Generation != binary.Generation)
	})
}

// ObjectFor returns the path of the file that was collected as a binary itself, or "".
// Where several builds fitted equally there is none, and a search by name finds them all again.
func (u *Unpacked) ObjectFor(binary symbol.Binary) string {
	for _, entry := range u.entriesOf(binary) {
		builds := 0
		for _, why := range entry.Unverified {
			if why != "" { // only the first file of a build has the reason
				builds++
			}
		}
		if entry.Object != "" && builds <= 1 {
			return u.Path(entry.Object)
		}
	}
	return ""
}

// A doubt is what was thought of a file when it was collected.
type doubt struct {
	unverified bool
	why        string
}

// doubts returns what is known of each of a binary's files, by its path.
func (u *Unpacked) doubts(binary symbol.Binary) map[string]doubt {
	doubts := map[string]doubt{}
	for _, entry := range u.entriesOf(binary) {
		if entry.Unverified == nil {
			if entry.BuildID == "" && entry.Object != "" {
				doubts[u.Path(entry.Object)] = doubt{true, "matched by name: the profile has no build ID for it"}
			}
			continue
		}
		for _, member := range append([]string{entry.Object}, entry.Files...) {
			why, unverified := entry.Unverified[member]
			if doubts[u.Path(member)].unverified {
				continue
			}
			doubts[u.Path(member)] = doubt{unverified, why}
			if original := u.originalPath(member); original != "" {
				doubts[original] = doubt{unverified, why}
			}
		}
	}
	return doubts
}

// KeepDoubts returns a chain that calls a file unverified just if it was so when it was collected.
// The manifest's choice of a file is no proof, and the recording machine's inodes, which were, are gone.
func (u *Unpacked) KeepDoubts(chain symbol.Chain) symbol.Chain {
	return symbol.Chain{doubter{chain, u}}
}

type doubter struct {
	symbol.Chain
	bundle *Unpacked
}

func (d doubter) Symbolize(ctx context.Context, request symbol.Request) (symbol.Result, error) {
	result, err := d.Chain.Symbolize(ctx, request)
	doubts := d.bundle.doubts(request.Binary)
	result.Attempts = slices.Clone(result.Attempts)
	for i := range result.Attempts {
		a := &result.Attempts[i]
		if then, known := doubts[a.Path]; known && a.Used() && a.Unverified != then.unverified {
			a.Unverified, a.Detail = then.unverified, then.why
		}
	}
	return result, err
}

// Unwrap lets the unwinder find the binaries behind the chain.
func (d doubter) Unwrap() symbol.Symbolizer { return d.Chain }
