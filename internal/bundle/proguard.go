package bundle

import (
	"os"
	"path"
	"strconv"

	"github.com/profsym/profsym/symbol"
)

// proguardFolder holds the maps, apart from the files that are searched by name.
const proguardFolder = "proguard"

// A ProguardMap is a member that names Java frames.
type ProguardMap struct {
	File    string `json:"file"`
	Package string `json:"package,omitempty"`
}

// AddProguardMap adds a local mapping file, as it is.
func (c *Collection) AddProguardMap(local, packageName string) {
	name := path.Join(proguardFolder, strconv.Itoa(len(c.Manifest.ProguardMaps)+1), safeName(local))
	c.Manifest.ProguardMaps = append(c.Manifest.ProguardMaps, ProguardMap{File: name, Package: packageName})
	c.Members = append(c.Members, fileMember(name, func() (*os.File, error) { return openFile(local, symbol.RoleObject) }))
}
