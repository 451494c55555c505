package model

import (
	"slices"
	"testing"
)

func TestSelectProcesses(t *testing.T) {
	p := &Profile{Tasks: []Task{
		{PID: 1, TID: 2, Comm: "worker"},
		{PID: 1, TID: 1, Comm: "svc"},
		{PID: 3, TID: 4, Comm: "svc", Process: "other"},
		{PID: 5, TID: 6, Comm: "worker", Process: "/system/bin/svc"},
		{PID: 7, TID: 7, Comm: "a-name-that-is-"},
		{PID: 8, TID: 8, Comm: "sh"},
		{PID: 8, TID: 8, Comm: "svc"},
	}}
	filter := Filter{Processes: []string{"svc", "a-name-that-is-too-long"}}
	if got, want := filter.SelectProcesses(p), []bool{true, true, false, true, true, false, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
