package unwind

import (
	"bytes"
	"debug/elf"
	"hash/maphash"
	"io"
	"slices"
	"sort"
)

// Mapping is a range of a process's memory.
type Mapping struct {
	Start, End uint64
	Offset     uint64 // within the file
	Inode      uint64
	Path       string
}

// Process is the address space in which stacks are walked, by one goroutine at a time. It holds
// until the process loads or unloads a library.
type Process struct {
	Memory   io.ReaderAt
	Mappings []Mapping // in order of address
	Uncut    bool      // Stack keeps every frame, for a caller that will Cut

	modules map[int]*module // by mapping; nil where there is no ELF file
}

// module is an ELF file as one process has loaded it.
type module struct {
	file  fileID
	bias  uint64 // address in memory less address in the file
	index uint64 // address of .eh_frame_hdr, or zero
}

// fileID tells apart the files that have had one path. The first page has the sizes of the segments,
// and the build ID if there is one.
type fileID struct {
	path             string
	inode, firstPage uint64
}

var pageSeed = maphash.MakeSeed()

func (p *Process) moduleAt(address uint64) *module {
	i := sort.Search(len(p.Mappings), func(i int) bool { return address < p.Mappings[i].End })
	if i == len(p.Mappings) || address < p.Mappings[i].Start || p.Mappings[i].Path == "" {
		return nil
	}
	m, known := p.modules[i]
	if !known {
		if p.modules == nil {
			p.modules = map[int]*module{}
		}
		m = p.readModule(i)
		p.modules[i] = m
	}
	return m
}

// readModule finds the ELF header of a mapping's file, in the nearest mapping below that holds its start.
func (p *Process) readModule(mapping int) *module {
	in := p.Mappings[mapping]
	for _, m := range slices.Backward(p.Mappings[:mapping+1]) {
		if m.Offset == 0 && m.Path == in.Path && m.Inode == in.Inode {
			return p.readHeader(m)
		}
	}
	return nil
}

func (p *Process) readHeader(at Mapping) *module {
	page := &Copy{Start: at.Start, Bytes: make([]byte, pageSize), Rest: p.Memory}
	var header elf.Header64
	if _, err := p.Memory.ReadAt(page.Bytes, int64(at.Start)); err != nil ||
		!bytes.HasPrefix(page.Bytes, []byte(elf.ELFMAG)) || !decode(page, at.Start, &header) {
		return nil
	}
	segments := make([]elf.Prog64, header.Phnum)
	if !decode(page, at.Start+header.Phoff, segments) {
		return nil
	}
	first := slices.IndexFunc(segments, func(s elf.Prog64) bool { return elf.ProgType(s.Type) == elf.PT_LOAD })
	if first < 0 {
		return nil
	}
	m := &module{
		file: fileID{at.Path, at.Inode, maphash.Bytes(pageSeed, page.Bytes)},
		bias: at.Start - (segments[first].Vaddr - segments[first].Off),
	}
	for _, s := range segments {
		if elf.ProgType(s.Type) == elf.PT_GNU_EH_FRAME {
			m.index = m.bias + s.Vaddr
		}
	}
	return m
}
