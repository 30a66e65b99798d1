package symbolize

import (
	"path/filepath"
	"runtime/debug"
)

// Symbol returns the name of the function symbol that holds a return address, or "". It reads no
// debug information, and so needs no child.
func Symbol(module string, offset uint64) string {
	q := query{pc: offset - 1}
	withObject(module, func(file *object) { file.findSymbols(queries{&q}) })
	return q.symbol
}

// HasLines reports whether the sites of a module can get lines.
func HasLines(module string) (has bool) {
	withObject(module, func(file *object) {
		if cLibrary.MatchString(filepath.Base(module)) {
			return
		}
		if has = file.hasDWARF(); has {
			return
		}
		if apart := file.debugFile(); apart != nil {
			apart.close()
			has = true
		}
	})
	return has
}

// withObject passes over a file that can't be opened. A damaged one makes the parsers panic, and one
// that shrinks while it is mapped faults. What was found until then still holds.
func withObject(module string, use func(*object)) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	if file, err := openObject(module); err == nil {
		defer file.close()
		use(file)
	}
}
