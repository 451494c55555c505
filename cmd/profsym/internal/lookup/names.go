package lookup

import (
	"sync"
	"unsafe"
)

// shownNames keeps linkage names as they are printed. Linkers store a name once, so a view is known by
// its place, and its hundreds of bytes need not be read. It is safe for concurrent use.
type shownNames struct {
	shards [64]struct {
		sync.Mutex
		names map[view]string
	}
}

type view struct {
	start  *byte
	length int
}

func (n *shownNames) get(linkage string, show func(string) string) string {
	key, shard := view{unsafe.StringData(linkage), len(linkage)}, &n.shards[len(linkage)%len(n.shards)]
	shard.Lock()
	shown, known := shard.names[key]
	shard.Unlock()
	if known {
		return shown
	}
	shown = show(linkage)
	shard.Lock()
	defer shard.Unlock()
	const most = 1 << 13 // names from other sources than the binary have a new place each time
	if shard.names == nil || len(shard.names) == most {
		shard.names = map[view]string{}
	}
	shard.names[key] = shown
	return shown
}
