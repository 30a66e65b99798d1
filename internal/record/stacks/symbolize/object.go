package symbolize

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// inflateLimit bounds the compressed sections of one file, which unlike the others must be held in
// memory. Past it, sites get symbols and no lines.
const inflateLimit = 256 << 20

// object is a 64-bit ELF file, mapped privately: writes never reach the file.
type object struct {
	*elf.File
	path     string
	realPath string // with no link in it
	image    []byte
	inflated uint64
}

func openObject(path string) (*object, error) {
	file, realPath, err := openAsRank(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	image, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	o := &object{path: path, realPath: realPath, image: image}
	if o.File, err = elf.NewFile(bytes.NewReader(image)); err != nil || o.Class != elf.ELFCLASS64 {
		o.close()
		return nil, fmt.Errorf("%s is not a 64-bit ELF file", path)
	}
	return o, nil
}

func (o *object) close() { _ = unix.Munmap(o.image) }

func (o *object) hasDWARF() bool { return o.Section(".debug_info") != nil }

// compressedSize is how much must be inflated to find a line.
func (o *object) compressedSize() (size uint64) {
	for _, name := range lineSections {
		if s := o.Section(name); s != nil && s.Flags&elf.SHF_COMPRESSED != 0 {
			size += s.Size
		}
	}
	return size
}

// section returns the contents of a section, or nil.
func (o *object) section(name string) []byte {
	s := o.Section(name)
	switch {
	case s == nil || s.Type == elf.SHT_NOBITS:
		return nil
	case s.Flags&elf.SHF_COMPRESSED == 0:
		return o.image[s.Offset:][:s.Size]
	case s.Size > inflateLimit-o.inflated:
		return nil
	}
	o.inflated += s.Size
	data, _ := s.Data() // a damaged section is as good as none
	return data
}

// findSymbols gives each query the function symbol that covers it. The nearest one before it would
// be wrong in a stripped file. It scans in place, since elf.File.Symbols copies every name.
func (o *object) findSymbols(all queries) {
	for _, table := range [][2]string{{".dynsym", ".dynstr"}, {".symtab", ".strtab"}} {
		names := o.section(table[1])
		for entry := o.section(table[0]); len(entry) >= elf.Sym64Size; entry = entry[elf.Sym64Size:] {
			if elf.ST_TYPE(entry[4]) != elf.STT_FUNC {
				continue
			}
			start, size := o.ByteOrder.Uint64(entry[8:]), o.ByteOrder.Uint64(entry[16:])
			for _, q := range all.within(start, start+size) {
				if name := unix.ByteSliceToString(names[o.ByteOrder.Uint32(entry):]); betterAlias(name, q.symbol) {
					q.symbol, q.start = name, start
				}
			}
		}
	}
}

// betterAlias prefers "nanosleep" to "__nanosleep".
func betterAlias(name, old string) bool {
	return old == "" || strings.HasPrefix(old, "_") && !strings.HasPrefix(name, "_")
}
