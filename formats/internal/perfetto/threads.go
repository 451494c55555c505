package perfetto

import (
	"cmp"
	"path"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
)

// A thread is who a sample belongs to, as far as the sample says. Names may come later in the trace.
type thread struct {
	machine  *machine
	pid, tid int
	heap     string
}

// maxChildTracks bounds the tracks whose thread is remembered for their parent's sake; a trace may have one for each event.
const maxChildTracks = 1 << 18

func (m *machine) readProcessTree(data []byte, now uint64) {
	for f := wire.Walk(data); f.Next(); {
		entry := wire.Decode(f.Bytes())
		switch f.Number {
		case treeProcesses:
			m.processNames.set(entry.Int(treePID), now, firstText(entry.Data, treeCommand))
		case treeThreads:
			m.nameThread(entry.Int(treeThreadPID), entry.Int(treeTID), entry.Text(treeThreadName), now)
		}
	}
}

func (m *machine) readProcess(data []byte, now uint64) thread {
	process := wire.Decode(data)
	m.processNames.set(process.Int(processPID), now, cmp.Or(process.Text(processName), firstText(data, processCommand)))
	return thread{pid: process.Int(processPID)}
}

func (m *machine) nameThread(pid, tid int, name string, now uint64) {
	m.threadPIDs.set(tid, now, pid)
	m.threadNames.set(tid, now, name)
}

func firstText(data []byte, number int) string {
	for f := wire.Walk(data); f.Next(); {
		if int(f.Number) == number {
			return string(f.Bytes())
		}
	}
	return ""
}

// readThread reads a ThreadDescriptor, which also says whose sequence this is.
func (s *sequence) readThread(data []byte, now uint64) {
	m := wire.Decode(data)
	s.thread = thread{pid: m.Int(threadPID), tid: m.Int(threadTID)}
	s.machine.nameThread(s.thread.pid, s.thread.tid, m.Text(threadName), now)
	if m.Has(threadTime) {
		s.threadTime = m.Uint(threadTime)
	}
}

func (s *sequence) readTrack(data []byte, now uint64) {
	track, tracks := wire.Decode(data), s.machine.tracks
	id := track.Uint(trackID)
	switch {
	case track.Has(trackThread):
		s.readThread(track.Bytes(trackThread), now)
		tracks[id] = s.thread
	case track.Has(trackProcess):
		tracks[id] = s.machine.readProcess(track.Bytes(trackProcess), now)
	case track.Has(trackParent) && len(tracks) < maxChildTracks:
		if parent, known := tracks[track.Uint(trackParent)]; known {
			tracks[id] = parent
		}
	}
}

// task returns a thread with the names that it had at a time, and until when they hold.
func (t thread) task(time uint64, severalMachines bool) (task model.Task, until uint64) {
	tid := cmp.Or(t.tid, t.pid)
	pid, pidUntil := t.machine.threadPIDs[tid].at(time)
	pid = cmp.Or(t.pid, pid)
	comm, commUntil := t.machine.threadNames[tid].at(time)
	process, processUntil := t.machine.processNames[pid].at(time)
	task = model.Task{PID: pid, TID: t.tid, Comm: comm, Process: process}
	if task.Comm == "" && task.Process != "" && cmp.Or(t.tid, task.PID) == task.PID {
		task.Comm = path.Base(task.Process)
	}
	if t.heap != "" {
		task.Labels = append(task.Labels, model.Label{Key: "heap", Text: t.heap})
	}
	if severalMachines {
		task.Labels = append(task.Labels, model.Label{Key: "machine", Number: int64(t.machine.id)})
	}
	return task, min(pidUntil, commUntil, processUntil)
}
