package symbol_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/profsym/profsym/symbol"
)

type function func(symbol.Request) (symbol.Result, error)

func (f function) Symbolize(_ context.Context, request symbol.Request) (symbol.Result, error) {
	return f(request)
}

func TestChainPassesOnWhatLacksLines(t *testing.T) {
	var asked []symbol.Address
	chain := symbol.Chain{
		table{1: {LinkageName: "one", Line: 1}, 2: {LinkageName: "two"}, 3: {LinkageName: "three"}},
		table{1: {LinkageName: "never", Line: 9}, 2: {File: "two.c", Line: 2}},
		function(func(request symbol.Request) (symbol.Result, error) {
			asked = request.Addresses
			return symbol.Result{Attempts: []symbol.Attempt{{Path: "last"}}}, nil
		}),
	}
	result, err := chain.Symbolize(t.Context(), symbol.Request{Addresses: []symbol.Address{{Value: 4}, {Value: 3}, {Value: 2}, {Value: 1}}})
	want := [][]symbol.Frame{nil, {{LinkageName: "three"}}, {{LinkageName: "two", File: "two.c", Line: 2}}, {{LinkageName: "one", Line: 1}}}
	if err != nil || !slices.EqualFunc(result.Frames, want, slices.Equal) || len(result.Attempts) != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
	if !slices.Equal(asked, []symbol.Address{{Value: 4}, {Value: 3}}) {
		t.Errorf("the last member was asked for %v", asked)
	}
}

func TestASourceNameIsAName(t *testing.T) {
	offered := [][]symbol.Frame{{{Function: "inner"}, {LinkageName: "_Z5outerv", Function: "outer"}}}
	chain := symbol.Chain{function(func(symbol.Request) (symbol.Result, error) { return symbol.Result{Frames: offered}, nil })}
	result, err := chain.Symbolize(t.Context(), symbol.Request{Addresses: make([]symbol.Address, 1)})
	want := []symbol.Frame{{LinkageName: "inner", Function: "inner"}, {LinkageName: "_Z5outerv", Function: "outer"}}
	if err != nil || !slices.Equal(result.Frames[0], want) || offered[0][0].LinkageName != "" {
		t.Errorf("got %+v, %v from %+v", result.Frames, err, offered)
	}
}

func TestChainRefusesAFaultyMember(t *testing.T) {
	for _, member := range []function{
		func(symbol.Request) (symbol.Result, error) { return symbol.Result{}, errors.New("broken") },
		func(symbol.Request) (symbol.Result, error) {
			return symbol.Result{Frames: make([][]symbol.Frame, 2)}, nil
		},
	} {
		if _, err := (symbol.Chain{member}).Symbolize(t.Context(), symbol.Request{Addresses: make([]symbol.Address, 1)}); err == nil {
			t.Error("no error")
		}
	}
}

func TestParseBuildID(t *testing.T) {
	for text, want := range map[string]symbol.BuildID{"AB-cd": "abcd", "": "", "0000": "", "abc": "", "../ab": "", "ab cd": ""} {
		if got := symbol.ParseBuildID(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestBuildIDMatches(t *testing.T) {
	const long symbol.BuildID = "0123456789abcdef0123456789abcdef0123456789abcdef"
	for _, c := range []struct {
		recorded, file symbol.BuildID
		want           bool
	}{
		{long, long, true}, {long[:40], long, true}, {long[:32], long, true}, {long[:32] + "00000000", long, true}, {"abcd0000", "abcd", true},
		{"", "", false}, {"", long, false}, {long, "", false}, {long[:16], long, false}, {long, long[:32], false}, {long[:38] + "ff", long, false},
	} {
		if got := c.recorded.Matches(c.file); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
