package archive

import (
	"path"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// A link is a further name for a member. Both names count from the archive's top.
type link struct{ name, target string }

// addLink notes a link whose target counts from the archive's top.
func (s *scanner) addLink(name, target string) error {
	name = cleanName(name)
	if strings.Contains(name, ".build-id/") { // members are found by their own IDs
		return nil
	}
	s.links = append(s.links, link{name, cleanName(target)})
	return s.count(0, name, target)
}

func (s *scanner) addSymlink(name, target string) error {
	if !path.IsAbs(target) {
		target = path.Dir(name) + "/" + target
	}
	return s.addLink(name, target)
}

// resolveNames keeps the last member of each name, as unpacking would, and adds a member without IDs for each link to one.
func (s *scanner) resolveNames() {
	last := map[string]int{}
	for i, m := range s.listing.Members {
		last[m.Name] = i
	}
	var members []Member
	for i, m := range s.listing.Members {
		if last[m.Name] == i {
			members = append(members, m)
		}
	}
	targets := map[string]string{}
	for _, l := range s.links {
		targets[l.name] = l.target
	}
	for _, l := range s.links {
		for range maxLinks {
			if next, isLink := targets[l.target]; isLink {
				l.target = next
			}
		}
		at, found := last[l.target]
		if _, taken := last[l.name]; found && !taken {
			alias := s.listing.Members[at]
			alias.Name, alias.IDs = l.name, []symbol.BuildID(nil)
			members = append(members, alias)
			last[l.name] = at
		}
	}
	s.listing.Members = members
}
