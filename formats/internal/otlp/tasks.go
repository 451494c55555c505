package otlp

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/symbol"
)

// The labels that a sample's link to a span becomes.
const (
	traceLabel = "trace_id"
	spanLabel  = "span_id"
)

// Each task has a copy of its resource's labels, so a few bytes can ask for many.
const (
	freeLabels    = 1 << 20
	labelsPerByte = 2
)

// tasks makes a profile's tasks from the attributes of resources and samples.
type tasks struct {
	b         *model.Builder
	labelIDs  map[labelKey]int
	resources map[string]int
	ids       map[string]model.TaskID
	key       []byte
	labels    []model.Label

	resource   model.Task // what the current resource says
	resourceID int

	machine      machine
	hasResources bool
	hasCPUs      bool
	lostLabels   bool
	allowance    int // the labels that may still be stored
}

type labelKey struct {
	key, text, unit model.TextRef
	number          int64
}

// A machine is what a resource says of its host.
type machine struct{ name, arch, release string }

func newTasks(b *model.Builder) tasks {
	return tasks{b: b, labelIDs: map[labelKey]int{}, resources: map[string]int{}, ids: map[string]model.TaskID{}, allowance: freeLabels}
}

func (t *tasks) beginResource(m *message, resource []byte) {
	var labels []model.Label
	for pair := range each(resource, resourceAttributes) {
		labels = append(labels, m.appendPair(nil, pair)...)
	}
	t.resource = model.Task{}
	var host machine
	var path string
	for _, label := range labels {
		switch label.Key {
		case processPathKey:
			path = label.Text
		case hostKey:
			host.name = label.Text
		case archKey:
			host.arch = unameArch(label.Text)
			continue
		case releaseKey:
			host.release = label.Text
			continue
		}
		t.apply(&t.resource, label)
	}
	t.resource.Process = cmp.Or(t.resource.Process, model.BaseName(path))
	t.addMachine(host)

	t.key = t.appendKey(t.key[:0], labels)
	id, known := t.resources[string(t.key)]
	if !known {
		id = len(t.resources)
		t.resources[string(t.key)] = id
	}
	t.resourceID = id
}

// addMachine keeps what all resources agree on.
func (t *tasks) addMachine(host machine) {
	if !t.hasResources {
		t.machine = host
		t.hasResources = true
	}
	agreed := func(a, b string) string {
		if a != b {
			return ""
		}
		return a
	}
	t.machine = machine{agreed(t.machine.name, host.name), agreed(t.machine.arch, host.arch), agreed(t.machine.release, host.release)}
}

// apply adds an attribute to a task, as one of its fields or else as a label.
func (t *tasks) apply(task *model.Task, label model.Label) {
	id, isNumber := numberOf(label)
	switch {
	case label.Key == pidKey && isNumber:
		task.PID = id
	case label.Key == tidKey && isNumber:
		task.TID = id
	case label.Key == processNameKey && label.Text != "":
		task.Process = label.Text
	case label.Key == threadNameKey && label.Text != "":
		task.Comm = label.Text
	case len(task.Labels) == maxAttributes:
		t.lostLabels = true
	default:
		task.Labels = append(task.Labels, label)
	}
}

// numberOf also takes a number that was sent as text.
func numberOf(label model.Label) (n int, isNumber bool) {
	const longest = 20
	if label.Text == "" || len(label.Text) > longest {
		return int(label.Number), label.Text == ""
	}
	n, err := strconv.Atoi(label.Text)
	return n, err == nil
}

// of returns the task of a sample of the current resource, and its processor or -1.
func (t *tasks) of(m *message, s *sample) (_ model.TaskID, cpu int) {
	cpu = -1
	t.labels = t.labels[:0]
	for _, index := range s.attributes {
		labels := m.attribute(index)
		switch {
		case len(labels) == 1 && labels[0].Key == cpuKey && labels[0].Text == "":
			cpu = int(max(min(labels[0].Number, math.MaxInt32), -1))
			t.hasCPUs = true
		case len(t.labels) > 2*maxAttributes:
			t.lostLabels = true
		default:
			t.labels = append(t.labels, labels...)
		}
	}
	if s.link != 0 {
		t.addLink(m, s.link)
	}
	t.key = t.appendKey(appendKey(t.key[:0], t.resourceID), t.labels)
	id, known := t.ids[string(t.key)]
	if !known {
		task := t.resource
		task.Labels = slices.Clip(task.Labels)
		for _, label := range t.labels {
			t.apply(&task, label)
		}
		t.allowance -= len(task.Labels)
		if t.allowance < 0 {
			m.fail("its samples have more than %d labels for each byte of the file", labelsPerByte)
		}
		id = model.TaskID(len(t.b.Tasks))
		t.b.Tasks = append(t.b.Tasks, task)
		t.ids[string(t.key)] = id
	}
	return id, cpu
}

func (t *tasks) addLink(m *message, index int) {
	const longestID = 16
	link := wire.Decode(entry(m, linkTable, m.tables[linkTable], index))
	add := func(key string, id []byte) {
		if len(id) <= longestID && symbol.BuildIDOf(id) != "" { // all zeros is no ID here either
			t.labels = append(t.labels, model.Label{Key: key, Text: m.keep(hex.AppendEncode(nil, id))})
		}
	}
	add(traceLabel, link.Bytes(linkTrace))
	add(spanLabel, link.Bytes(linkSpan))
}

// appendKey appends a number for each label, so that a key is short however long the texts are.
func (t *tasks) appendKey(key []byte, labels []model.Label) []byte {
	for _, l := range labels {
		k := labelKey{model.RefOf(l.Key), model.RefOf(l.Text), model.RefOf(l.Unit), l.Number}
		id, known := t.labelIDs[k]
		if !known {
			id = len(t.labelIDs)
			t.labelIDs[k] = id
		}
		key = appendKey(key, id)
	}
	return key
}

func (t *tasks) finish() {
	for i := range t.b.Envs {
		env := &t.b.Envs[i]
		env.Hostname = t.machine.name
		env.Arch = t.machine.arch
		env.OSRelease = t.machine.release
	}
	if t.lostLabels {
		t.b.Notes = append(t.b.Notes, model.Note{
			Code: "too-many-labels", Text: fmt.Sprintf("some samples have more than %d attributes; only OTLP output keeps the rest", maxAttributes),
		})
	}
}

// archNames pairs the values of host.arch with uname's, where they differ.
var archNames = [...]struct{ otel, uname string }{{"amd64", "x86_64"}, {"arm64", "aarch64"}, {"x86", "i686"}, {"arm32", "armv7l"}}

func unameArch(otel string) string {
	for _, names := range archNames {
		if names.otel == otel {
			return names.uname
		}
	}
	return otel
}

func otelArch(uname string) string {
	for _, names := range archNames {
		if names.uname == uname {
			return names.otel
		}
	}
	return uname
}
