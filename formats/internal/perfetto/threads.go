package perfetto

import (
	"cmp"
	"path"

	"github.com/profsym/profsym/formats/internal/model"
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
	for f := fieldsOf(data); f.next(); {
		entry := recordOf(f.bytes())
		switch f.number {
		case treeProcesses:
			m.nameProcess(entry.int(treePID), firstText(entry.data, treeCommand))
		case treeThreads:
			m.nameThread(entry.int(treeThreadPID), entry.int(treeTID), entry.text(treeThreadName))
		}
	}
}

func (m *machine) readProcess(data []byte) thread {
	process := recordOf(data)
	m.nameProcess(process.int(processPID), cmp.Or(process.text(processName), firstText(data, processCommand)))
	return thread{pid: process.int(processPID)}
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
	for f := fieldsOf(data); f.next(); {
		if int(f.number) == number {
			return string(f.bytes())
		}
	}
	return ""
}

// readThread reads a ThreadDescriptor, which also says whose sequence this is.
func (s *sequence) readThread(data []byte) {
	m := recordOf(data)
	s.thread = thread{pid: m.int(threadPID), tid: m.int(threadTID)}
	s.machine.nameThread(s.thread.pid, s.thread.tid, m.text(threadName))
	if m.has(threadTime) {
		s.threadTime = m.uint(threadTime)
	}
}

func (s *sequence) readTrack(data []byte) {
	track, tracks := recordOf(data), s.machine.tracks
	id := track.uint(trackID)
	switch {
	case track.has(trackThread):
		s.readThread(track.bytes(trackThread))
		tracks[id] = s.thread
	case track.has(trackProcess):
		tracks[id] = s.machine.readProcess(track.bytes(trackProcess))
	case track.has(trackParent) && len(tracks) < maxChildTracks:
		if parent, known := tracks[track.uint(trackParent)]; known {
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
