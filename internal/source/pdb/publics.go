package pdb

import (
	"encoding/binary"
	"sort"

	"github.com/profsym/profsym/internal/base/binread"
	"github.com/profsym/profsym/internal/demangle"
)

// publics are the linker's symbols, the S_PUB32 records. They have decorated names and no sizes.
type publics struct {
	addressMap []byte // the offset of each in records, sorted by section and offset
	records    stream
}

type public struct {
	address uint64
	name    string
	isAlone bool // no other has its address
}

func readPublics(index, records stream) publics {
	const headerSize = 28
	header := index.cursorAt(0, headerSize)
	hashSize := uint64(header.U32())
	return publics{addressMap: index.read(headerSize+hashSize, uint64(header.U32())), records: records}
}

func (p *publics) count() int { return len(p.addressMap) / 4 }

func (p *publics) offset(index int) uint64 {
	return uint64(binary.LittleEndian.Uint32(p.addressMap[4*index:]))
}

// publicAddress returns the address of the public with an index. Those outside the sections, such as absolute ones, sort to the ends.
func (f *file) publicAddress(index int) uint64 {
	c := binread.New(f.publics.records.read(f.publics.offset(index)+8, 6), false) // after the length, the kind and the flags
	offset := c.U32()
	number := c.U16()
	if int(number) > len(f.sections) {
		return 1 << 63
	}
	address, _ := f.codeAddress(number, offset)
	return address
}

// A publicFinder finds publics at ascending addresses. Each search goes on from where the last one ended.
type publicFinder struct {
	*file
	next int // the publics before this one lie at or below the last address
}

// atOrBelow returns the nearest public at or below an address. Its name is empty if there is none.
func (p *publicFinder) atOrBelow(address uint64) public {
	if p.next > 0 && p.publicAddress(p.next-1) > address {
		p.next = 0
	}
	step := 1
	for p.next+step <= p.publics.count() && p.publicAddress(p.next+step-1) <= address {
		p.next += step
		step *= 2
	}
	p.next += sort.Search(min(step-1, p.publics.count()-p.next), func(i int) bool { return p.publicAddress(p.next+i) > address })
	if p.next == 0 {
		return public{}
	}
	index := p.next - 1
	found := public{address: p.publicAddress(index)}
	found.isAlone = index == 0 || p.publicAddress(index-1) != found.address
	if !found.isAlone { // the first of the names stands for all
		index = sort.Search(index, func(i int) bool { return p.publicAddress(i) >= found.address })
	}
	kind, body := p.publics.records.record(p.publics.offset(index))
	body.Skip(10) // flags, offset, section
	if kind == symPub32 {
		found.name = demangle.Undecorate(binread.View(body.CString()), p.isI386)
	}
	return found
}
