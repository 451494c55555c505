// Package modeltest lets the tests of readers and writers work on bytes.
package modeltest

import (
	"bytes"
	"io"
	"os"
	"testing"
	"time"

	"github.com/profsym/profsym/formats/internal/model"
	"github.com/profsym/profsym/internal/base/limit"
	"github.com/profsym/profsym/internal/base/spool"
)

// Input returns an input with this content.
func Input(t testing.TB, content []byte) model.Input { return input{t, content} }

// ReadOptions returns the options of a plain run.
func ReadOptions() model.ReadOptions { return model.ReadOptions{MaxDecompressed: limit.Decompressed} }

// WriteOptions returns the options of a plain run.
func WriteOptions(t testing.TB) model.WriteOptions {
	return model.WriteOptions{Context: t.Context(), Title: "test", LeftOut: func(model.Note) {}}
}

type input struct {
	t       testing.TB
	content []byte
}

func (i input) Stream() io.Reader   { return bytes.NewReader(i.content) }
func (i input) Modified() time.Time { return time.Time{} }
func (i input) Folder() string      { return "" }

func (i input) File() (*os.File, int64, error) {
	file, err := spool.Create()
	if err != nil {
		return nil, 0, err
	}
	i.t.Cleanup(func() { _ = file.Close() })
	size, err := file.Write(i.content)
	return file.File, int64(size), err
}
