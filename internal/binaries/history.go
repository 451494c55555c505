package binaries

import (
	"os"
	"strings"

	"github.com/profsym/profsym/internal/locate"
	"github.com/profsym/profsym/internal/locate/host"
	"github.com/profsym/profsym/internal/object"
	"github.com/profsym/profsym/symbol"
)

// A history is what a file's place and inode say of whether it is the one that ran.
type history struct {
	ran     bool   // it is at the recorded path, and nothing says that it has changed
	proven  bool   // it is the recorded inode, untouched since
	changed string // why it is not the file that ran, although it may be a copy
}

// isAtRecordedPath reports whether a file on the recording machine has the recorded path, by whichever path it was found.
func isAtRecordedPath(file locate.Namesake, request symbol.Request) bool {
	if file.Origin == locate.Mirrored || file.Origin == locate.OnThisMachine {
		return true
	}
	there, err := os.Stat(strings.TrimSuffix(request.Binary.Name, host.DeletedMark))
	return err == nil && file.Origin != locate.Given && file.Info != nil && os.SameFile(there, file.Info)
}

// historyOf judges the file at the recorded path on the recording machine.
func historyOf(file *object.File, request symbol.Request) history {
	recorded, end := request.Binary, request.Env.End
	now := host.InodeAt(file.Path)
	sameInode := recorded.Inode != 0 && now.Number == recorded.Inode
	switch {
	case strings.HasSuffix(recorded.Name, host.DeletedMark):
		return history{changed: "the file that ran had been deleted"}
	case !end.IsZero() && file.Info != nil && file.Info.ModTime().After(end):
		return history{changed: "it was written after the recording"}
	case sameInode && now.Generation != 0 && recorded.Generation != 0 && now.Generation != recorded.Generation:
		return history{changed: "it has taken the place of the file that ran, whose inode had another generation"}
	case !sameInode && recorded.Inode != 0 && now.Device == recorded.Device:
		return history{changed: "it has taken the place of the file that ran, which had another inode"}
	case end.IsZero():
		return history{}
	}
	return history{ran: sameInode || recorded.Inode == 0, proven: sameInode && now.Changed.Before(end)}
}
