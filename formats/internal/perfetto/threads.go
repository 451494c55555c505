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

type threadInfo struct {
	pid  int
	name string
}

// maxChildTracks bounds the tracks whose thread is remembered for their parent's sake; a trace may have one for each event.
const maxChildTracks = 1 << 18

func (m *machine) readProcessTree(data []byte) {
	for f := wire.Walk(data); f.Next(); {
		entry := wire.Decode(f.Bytes())
		switch f.Number {
		case treeProcesses:
			m.nameProcess(entry.Int(treePID), firstText(entry.Data, treeCommand))
		case treeThreads:
			m.nameThread(entry.Int(treeThreadPID), entry.Int(treeTID), entry.Text(treeThreadName))
		}
	}
}

func (m *machine) readProcess(data []byte) thread {
	process := wire.Decode(data)
	m.nameProcess(process.Int(processPID), cmp.Or(process.Text(processName), firstText(data, processCommand)))
	return thread{pid: process.Int(processPID)}
}

func (m *machine) nameProcess(pid int, name string) {
	if name != "" {
		m.processes[pid] = name
	}
}

func (m *machine) nameThread(pid, tid int, name string) {
	known := m.threads[tid]
	m.threads[tid] = threadInfo{cmp.Or(pid, known.pid), cmp.Or(name, known.name)}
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
func (s *sequence) readThread(data []byte) {
	m := wire.Decode(data)
	s.thread = thread{pid: m.Int(threadPID), tid: m.Int(threadTID)}
	s.machine.nameThread(s.thread.pid, s.thread.tid, m.Text(threadName))
	if m.Has(threadTime) {
		s.threadTime = m.Uint(threadTime)
	}
}

func (s *sequence) readTrack(data []byte) {
	track, tracks := wire.Decode(data), s.machine.tracks
	id := track.Uint(trackID)
	switch {
	case track.Has(trackThread):
		s.readThread(track.Bytes(trackThread))
		tracks[id] = s.thread
	case track.Has(trackProcess):
		tracks[id] = s.machine.readProcess(track.Bytes(trackProcess))
	case track.Has(trackParent) && len(tracks) < maxChildTracks:
		if parent, known := tracks[track.Uint(trackParent)]; known {
			tracks[id] = parent
		}
	}
}

// task names a thread by the last that the trace said of it.
func (t thread) task(severalMachines bool) model.Task {
	info := t.machine.threads[cmp.Or(t.tid, t.pid)]
	task := model.Task{PID: cmp.Or(t.pid, info.pid), TID: t.tid, Comm: info.name}
	task.Process = t.machine.processes[task.PID]
	if task.Comm == "" && task.Process != "" && cmp.Or(t.tid, task.PID) == task.PID {
		task.Comm = path.Base(task.Process)
	}
	if t.heap != "" {
		task.Labels = append(task.Labels, model.Label{Key: "heap", Text: t.heap})
	}
	if severalMachines {
		task.Labels = append(task.Labels, model.Label{Key: "machine", Number: int64(t.machine.id)})
	}
	return task
}
