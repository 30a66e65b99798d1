package python

import (
	"debug/elf"
	"encoding/binary"
	"io"
)

// exports finds the dynamic symbols of a loaded file. It reads memory alone, so the file may be
// stripped, replaced or in a container.
type exports struct {
	memory                     io.ReaderAt
	path                       string
	bias, hash, symbols, names uint64
}

// symbol is a range of addresses, and zero if there is no such symbol.
type symbol struct{ start, end uint64 }

func (s symbol) found() bool { return s.start != 0 }

func decode(memory io.ReaderAt, address uint64, into any) bool {
	section := io.NewSectionReader(memory, int64(address), int64(binary.Size(into)))
	return binary.Read(section, binary.LittleEndian, into) == nil
}

// readExports takes the address of the file's ELF header.
func readExports(memory io.ReaderAt, path string, start uint64) (exports, bool) {
	e := exports{memory: memory, path: path}
	var header elf.Header64
	if !decode(memory, start, &header) || string(header.Ident[:len(elf.ELFMAG)]) != elf.ELFMAG {
		return e, false
	}
	segments := make([]elf.Prog64, header.Phnum)
	if !decode(memory, start+header.Phoff, segments) {
		return e, false
	}
	var dynamic []elf.Dyn64
	for _, s := range segments {
		switch kind := elf.ProgType(s.Type); {
		case kind == elf.PT_LOAD && s.Off == 0:
			e.bias = start - s.Vaddr
		case kind == elf.PT_DYNAMIC:
			if dynamic = make([]elf.Dyn64, min(s.Filesz/16, 1024)); !decode(memory, e.bias+s.Vaddr, dynamic) {
				return e, false
			}
		}
	}
	for _, entry := range dynamic {
		address := entry.Val
		if address < start { // not every loader relocates the entries
			address += e.bias
		}
		switch elf.DynTag(entry.Tag) {
		case elf.DT_GNU_HASH:
			e.hash = address
		case elf.DT_SYMTAB:
			e.symbols = address
		case elf.DT_STRTAB:
			e.names = address
		}
	}
	return e, e.hash != 0
}

func (e exports) lookup(name string) symbol {
	hash := uint32(5381)
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	var table struct{ Buckets, FirstSymbol, FilterWords, _ uint32 }
	if !decode(e.memory, e.hash, &table) || table.Buckets == 0 {
		return symbol{}
	}
	buckets := e.hash + 16 + 8*uint64(table.FilterWords)
	chains := buckets + 4*uint64(table.Buckets)
	var index, link uint32
	if !decode(e.memory, buckets+4*uint64(hash%table.Buckets), &index) || index == 0 {
		return symbol{}
	}
	for ; link&1 == 0 && decode(e.memory, chains+4*uint64(index-table.FirstSymbol), &link); index++ {
		var s elf.Sym64
		text := make([]byte, len(name)+1)
		if link|1 == hash|1 && decode(e.memory, e.symbols+elf.Sym64Size*uint64(index), &s) && s.Shndx != uint16(elf.SHN_UNDEF) &&
			decode(e.memory, e.names+uint64(s.Name), text) && string(text) == name+"\x00" {
			return symbol{e.bias + s.Value, e.bias + s.Value + s.Size}
		}
	}
	return symbol{}
}
