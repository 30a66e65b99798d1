package unwind

import (
	"slices"
	"sort"
	"sync"
)

// maxRows bounds the tables to about 3 MiB. The stacks of a stalled job need some hundred rows.
const maxRows = 8192

// tables has the rows that any process has needed so far. Whole files would not fit: that of a large
// library has millions.
var tables = tableCache{files: map[fileID][]*row{}}

type tableCache struct {
	lock  sync.RWMutex
	files map[fileID][]*row // in order of address
	rows  int
}

// rowAt returns the rules that hold at pc, or nil if the module has none.
func (p *Process) rowAt(m *module, pc uint64) *row {
	r := tables.find(m.file, pc-m.bias)
	if r == nil {
		if r = p.parseRow(m, pc); r != nil {
			tables.add(m.file, r)
		}
	}
	return r
}

func search(rows []*row, offset uint64) (i int, found bool) {
	i = sort.Search(len(rows), func(i int) bool { return offset < rows[i].to })
	return i, i < len(rows) && rows[i].from <= offset
}

func (c *tableCache) find(file fileID, offset uint64) *row {
	c.lock.RLock()
	defer c.lock.RUnlock()
	rows := c.files[file]
	if i, found := search(rows, offset); found {
		return rows[i]
	}
	return nil
}

func (c *tableCache) add(file fileID, r *row) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.rows >= maxRows {
		c.files, c.rows = map[fileID][]*row{}, 0
	}
	if i, found := search(c.files[file], r.from); !found {
		c.files[file] = slices.Insert(c.files[file], i, r)
		c.rows++
	}
}

// Representative returns one Offset for all the addresses that share their rules with pc, and so
// their function. pc lies in a module.
func (p *Process) Representative(pc uint64) uint64 {
	m := p.moduleAt(pc)
	if r := p.rowAt(m, pc); r != nil {
		return r.from + 1
	}
	return pc - m.bias + 1
}
