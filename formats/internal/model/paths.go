package model

import "strings"

// BaseName returns the last part of a path from any system.
func BaseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
