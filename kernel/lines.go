package kernel

import (
	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/source/native"
	"github.com/profsym/profsym/symbol"
)

// lookUp gives the request's addresses with these indexes the frames that a file has at link-time
// addresses, and reports whether it could. The file cannot be read afterwards.
func (j *job) lookUp(file *opened, which []int, addresses []uint64) bool {
	if len(which) == 0 {
		return false
	}
	im := native.New(j.finder, locate.Files{Debug: file.File})
	file.taken = true
	defer im.Close()
	frames, err := im.Frames(j.ctx, addresses)
	if err != nil {
		j.attempts = append(j.attempts, locate.Failure(file.Path, symbol.RoleObject, err))
		return false
	}
	for i, at := range which {
		j.frames[at] = frames[i]
	}
	im.Remember(j.ctx)
	j.attempts = append(j.attempts, im.Attempts()...)
	return true
}
