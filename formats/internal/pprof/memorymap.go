package pprof

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/profsym/profsym/internal/base/text"
)

// The profile package ends a path at a space, and takes a line with '=' for a variable, which it
// would expand without bound. These stand in for both while it reads a memory map.
const (
	hiddenSpace  = "\x01"
	hiddenEquals = "\x02"
)

const (
	maxLegacyMappings = 1 << 13 // the profile package tries each for each address
	maxPath           = 4096
)

// cleanMap returns the lines of a memory map that may be code, in a form that is safe to parse.
func cleanMap(ctx context.Context, memoryMap []byte) ([]byte, error) {
	var out []byte
	variables := newMapVariables()
	lastEnd, kept := "", 0
	lines := text.Lines(bytes.NewReader(memoryMap))
	for lines.Scan() && ctx.Err() == nil {
		line := strings.TrimSpace(lines.Text())
		// As in /proc/PID/maps: extent, permissions, offset, device, inode, path.
		if words := strings.Fields(line); len(words) >= 5 && len(words[1]) == 4 && strings.Contains(words[3], ":") {
			if words[1][2] != 'x' {
				continue
			}
			path := line
			for _, word := range words[:5] {
				path = strings.TrimSpace(path[len(word):])
			}
			// The package joins nameless memory to a file that follows it, and so shifts all the file's addresses.
			start, end, _ := strings.Cut(words[0], "-")
			if path == "" && start != lastEnd {
				path = "[anon]"
			}
			lastEnd = end // the package does not know shared mappings
			words[1] = "r-xp"
			line = strings.ToLower(strings.Join(words[:5], " ")) + " " + strings.ReplaceAll(path, " ", hiddenSpace)
		}
		kept++
		if kept > maxLegacyMappings {
			return nil, fmt.Errorf("legacy pprof profile: the memory map has more than %d executable mappings and variables", maxLegacyMappings)
		}
		line, err := variables.expand(line)
		if err != nil {
			return nil, err
		}
		if parts := variables.assignment.FindStringSubmatch(line); parts != nil {
			variables.values[parts[1]] = strings.ReplaceAll(parts[2], " ", hiddenSpace)
			continue
		}
		out = append(append(out, strings.ReplaceAll(line, "=", hiddenEquals)...), '\n')
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("legacy pprof profile: memory map: %w", err)
	}
	return out, ctx.Err()
}

// mapVariables holds the values of a memory map's name=value lines. Later lines use them as $name.
type mapVariables struct {
	values          map[string]string
	assignment, use *regexp.Regexp
}

func newMapVariables() *mapVariables {
	return &mapVariables{
		values:     map[string]string{},
		assignment: regexp.MustCompile(`^(?:[^][]+:\d+]\s+)?(\w+)\s*=\s*(.*)$`), // glog's prefix may come first
		use:        regexp.MustCompile(`\$\w+`),
	}
}

// expand replaces the variables that have a value. Each value may hold earlier ones, so their sum is bounded.
func (v *mapVariables) expand(line string) (string, error) {
	added := 0
	line = v.use.ReplaceAllStringFunc(line, func(name string) string {
		value, known := v.values[name[1:]]
		added += len(value)
		if !known || added > maxPath {
			return name
		}
		return value
	})
	if added > maxPath {
		return "", fmt.Errorf("legacy pprof profile: the variables in a line of the memory map stand for more than %d bytes", maxPath)
	}
	return line, nil
}
