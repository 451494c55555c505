package profsym

import "github.com/profsym/profsym/internal/locate/fetch"

// Stats are figures for the metrics of a long-running program. The counts run from [New] on.
type Stats struct {
	OpenBytes       int64 // the memory that open binaries take now, which Options.MemoryLimit bounds
	ServerRequests  int64 // to debuginfod servers, retries included
	Downloads       int64 // files that arrived whole and were of the right build
	DownloadedBytes int64 // of all files, whole or not
}

// Stats returns the current figures.
func (s *Symbolizer) Stats() Stats {
	store := s.sources.store()
	var fetched fetch.Stats
	if server, ok := store.Finder.Config().Server.(interface{ Stats() fetch.Stats }); ok {
		fetched = server.Stats()
	}
	return Stats{OpenBytes: store.Size(), ServerRequests: fetched.Requests, Downloads: fetched.Downloads, DownloadedBytes: fetched.Bytes}
}
