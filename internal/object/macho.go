package object

import "github.com/profsym/profsym/symbol"

func isMachO([]byte) bool { return false }

func (f *File) parseMachO() error { return ErrNotObject }

func machOBuildIDs(string) []symbol.BuildID { return nil }
