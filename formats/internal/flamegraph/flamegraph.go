// Package flamegraph writes a profile as one web page that needs no other file and no network.
package flamegraph

import (
	"embed"
	"encoding/json"
	"io"
	"strings"

	"github.com/profsym/profsym/formats/internal/model"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/*.js
	scripts embed.FS
)

// Write writes the page.
func Write(w io.Writer, p *model.Profile, options model.WriteOptions) error {
	d, err := collect(p, options)
	if err != nil {
		return err
	}
	var script strings.Builder
	for _, name := range []string{"profile", "boxes", "numbers", "search", "state", "graph", "tooltip", "tables", "input", "page"} {
		source, err := scripts.ReadFile("page/" + name + ".js")
		if err != nil {
			return err
		}
		script.Write(source)
	}
	before, after, _ := strings.Cut(pageHTML, "{{data}}")
	if _, err := io.WriteString(w, strings.Replace(before, "/*style*/", pageCSS, 1)); err != nil {
		return err
	}
	// The encoder escapes '<', so no name can end the element that holds the data.
	if err := json.NewEncoder(w).Encode(d); err != nil {
		return err
	}
	_, err = io.WriteString(w, strings.Replace(after, "/*script*/", script.String(), 1))
	return err
}
