package model

import "github.com/profsym/profsym/internal/source/proguard"

// Java is what turns a profile's obfuscated Java frames into those of the source.
type Java struct {
	Own   []AppMap // the maps that the input holds
	Given []AppMap // the user's, which take precedence
	// Obfuscated has each location that a map has rewritten, as it was before.
	Obfuscated map[LocationID]Location
}

// An AppMap is a ProGuard or R8 map and the app that it is for.
type AppMap struct {
	Name    string // for messages
	Package string // empty if unknown
	Map     *proguard.Map
}
