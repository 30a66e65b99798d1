// Package python reads the Python frames of another process, and merges them with its native ones.
// It reads frames and code, and never a variable.
package python

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/shim/cpython"
)

// Interpreter is the CPython of one process. It remembers the code that it has read, so keep it for
// repeated use.
type Interpreter struct {
	memory io.ReaderAt
	layout cpython.Layout // with the offsets that the process itself gives
	module string
	// shared says that the module is a program which has code of its own beside the interpreter's.
	shared    bool
	runtime   uint64
	evaluator symbol
	landmarks []symbol

	reading sync.Mutex
	codes   map[uint64]*cpython.Code
}

// landmarks are those functions of the interpreter that show an object being destroyed.
var landmarks = []string{"_Py_Dealloc", "PyObject_CallFinalizer", "PyObject_CallFinalizerFromDealloc"}

// Find returns the interpreter of a process whose executable is at a path, or nil if it has none. An
// error says why the frames of the one that it has can't be read.
func Find(process unwind.Process, executable string) (*Interpreter, error) {
	var files []exports
	for _, m := range process.Mappings {
		name := filepath.Base(m.Path)
		switch {
		case strings.HasPrefix(name, "libpypy"):
			return nil, unknown("PyPy")
		case m.Offset != 0 || m.Path != executable && !isInterpreter(name):
			continue
		}
		if file, ok := readExports(process.Memory, m.Path, m.Start); ok && m.Path == executable {
			files = slices.Insert(files, 0, file) // its symbols hide those of libraries
		} else if ok {
			files = append(files, file)
		}
	}
	for _, file := range files {
		if file.lookup("Py_IsInitialized").found() {
			return open(file)
		}
	}
	return nil, nil
}

func isInterpreter(name string) bool {
	name = strings.TrimSuffix(name, " (deleted)")
	return strings.HasPrefix(name, "libpython") || interpreterName.MatchString(name)
}

func unknown(what string) error {
	return fmt.Errorf("the interpreter is %s, and mpitrace reads release builds of CPython 3.%d to 3.%d with the GIL",
		what, cpython.Layouts[0].Minor, cpython.Layouts[len(cpython.Layouts)-1].Minor)
}

func open(file exports) (*Interpreter, error) {
	layout, err := layoutOf(file)
	if err != nil {
		return nil, err
	}
	in := &Interpreter{
		memory: file.memory, layout: *layout, module: file.path, shared: !isInterpreter(filepath.Base(file.path)),
		runtime: file.lookup("_PyRuntime").start, evaluator: file.lookup("_PyEval_EvalFrameDefault"), codes: map[uint64]*cpython.Code{},
	}
	if in.runtime == 0 {
		return nil, errors.New("the interpreter does not export _PyRuntime")
	}
	if l := &in.layout; l.DebugVersion != 0 {
		offsets, err := in.read(in.runtime, l.DebugInterpreterThreads+8)
		switch {
		case err != nil || !strings.HasPrefix(string(offsets), cpython.DebugCookie):
			return nil, errors.New("the interpreter does not describe its layout")
		case offsets.word(l.DebugFreeThreaded) != 0:
			return nil, unknown(fmt.Sprintf("a free-threaded Python 3.%d", l.Minor))
		}
		l.RuntimeInterpreters = offsets.word(l.DebugInterpreters)
		l.InterpreterNext, l.InterpreterThreads = offsets.word(l.DebugInterpreterNext), offsets.word(l.DebugInterpreterThreads)
	}
	for _, name := range landmarks {
		in.landmarks = append(in.landmarks, file.lookup(name))
	}
	// Native frames have the addresses of the file.
	in.evaluator = symbol{in.evaluator.start - file.bias, in.evaluator.end - file.bias}
	for i, s := range in.landmarks {
		in.landmarks[i] = symbol{s.start - file.bias, s.end - file.bias}
	}
	return in, nil
}

// layoutOf tells the versions before 3.11, which export no number, by functions that they introduced.
func layoutOf(file exports) (*cpython.Layout, error) {
	const releaseCandidate = 0xc
	var version struct{ Level, _, Minor, Major uint8 }
	switch number := file.lookup("Py_Version"); {
	case number.found() && decode(file.memory, number.start, &version):
		if version.Level>>4 < releaseCandidate {
			return nil, unknown(fmt.Sprintf("a preview of Python %d.%d", version.Major, version.Minor))
		}
	case file.lookup("Py_NewRef").found():
		version.Major, version.Minor = 3, 10
	case file.lookup("PyCMethod_New").found():
		version.Major, version.Minor = 3, 9
	default:
		return nil, unknown("older than Python 3.9")
	}
	name, layout := fmt.Sprintf("Python %d.%d", version.Major, version.Minor), cpython.LayoutOf(int(version.Minor))
	switch {
	case version.Major != 3 || layout == nil:
		return nil, unknown(name)
	case file.lookup("_Py_NegativeRefcount").found():
		return nil, unknown("a debug build of " + name)
	}
	return layout, nil
}
