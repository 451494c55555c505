package main

import (
	"archive/zip"
	"bytes"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

// zipped returns a zip archive of the named files. The first is stored at offset 4096, as zipalign places a library.
func zipped(names []string, content func(name string) []byte) ([]byte, error) {
	const localHeaderSize = 30
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i, name := range names {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		if i == 0 {
			header.Method = zip.Store
			header.Extra = make([]byte, 4096-localHeaderSize-len(name))
		}
		file, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(content(name)); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// pack ZIP FILE... writes a zip archive.
func scriptPack(ts *testscript.TestScript, _ bool, args []string) {
	data, err := zipped(args[1:], func(name string) []byte { return []byte(ts.ReadFile(name)) })
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o644))
}
