package cpython_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/shim/cpython"
)

func eachVersion(t *testing.T, test func(t *testing.T, layout cpython.Layout, name, python string)) {
	for _, layout := range cpython.Layouts {
		name := fmt.Sprintf("python3.%d", layout.Minor)
		t.Run(name, func(t *testing.T) {
			test(t, layout, name, mpitest.NeedProgram(t, mpitest.Tool(name, "bin", name)))
		})
	}
}

func TestLayoutsAreThoseOfTheHeaders(t *testing.T) {
	eachVersion(t, func(t *testing.T, layout cpython.Layout, name, _ string) {
		program := filepath.Join(t.TempDir(), "layout")
		if out, err := exec.Command("cc", "-I", mpitest.Tool(name, "include", name), "-o", program, "testdata/layout.c").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		out, err := exec.Command(program).Output()
		mpitest.Must(t, err)
		table := map[string]string{
			"ObjectType": fmt.Sprint(cpython.ObjectType), "TypeName": fmt.Sprint(cpython.TypeName), "TypeDealloc": fmt.Sprint(cpython.TypeDealloc),
			"BytesSize": fmt.Sprint(cpython.BytesSize), "BytesData": fmt.Sprint(cpython.BytesData),
			"UnicodeLength": fmt.Sprint(cpython.UnicodeLength), "UnicodeState": fmt.Sprint(cpython.UnicodeState),
			"TracebackNext": fmt.Sprint(cpython.TracebackNext), "TracebackFrame": fmt.Sprint(cpython.TracebackFrame), "TracebackLasti": fmt.Sprint(cpython.TracebackLasti),
		}
		for i, field := range reflect.VisibleFields(reflect.TypeOf(layout)) {
			table[field.Name] = fmt.Sprint(reflect.ValueOf(layout).Field(i))
		}
		for line := range strings.Lines(string(out)) {
			field, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			if table[field] != value {
				t.Errorf("%s is %s, and the headers say %s", field, table[field], value)
			}
			delete(table, field)
		}
		for field, value := range table {
			if value != "0" {
				t.Errorf("%s is %s, and the headers lack it", field, value)
			}
		}
	})
}

func TestEveryInstructionHasTheLineThatPythonGivesIt(t *testing.T) {
	eachVersion(t, func(t *testing.T, layout cpython.Layout, _, python string) {
		cmd := exec.CommandContext(t.Context(), python, "testdata/codes.py")
		_, err := cmd.StdinPipe()
		mpitest.Must(t, err)
		out, err := cmd.StdoutPipe()
		mpitest.Must(t, err)
		mpitest.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		var codes []struct {
			Address        uint64
			File, Function string
			Lines          []int
		}
		mpitest.Must(t, json.NewDecoder(out).Decode(&codes))
		memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", cmd.Process.Pid))
		mpitest.Must(t, err)
		defer memory.Close()
		for _, want := range codes {
			file, function, line, err := cpython.Locate(memory, layout.Minor, want.Address, 0)
			if err != nil || file != want.File || function != want.Function || line != want.Lines[0] {
				t.Fatalf("%s of %s is read as %s of %s:%d: %v", want.Function, want.File, function, file, line, err)
			}
			code, err := layout.ReadCode(memory, want.Address)
			mpitest.Must(t, err)
			for i, line := range want.Lines {
				if got := code.Line(2 * i); got != line {
					t.Fatalf("instruction %d of %s is on line %d, not %d", i, function, line, got)
				}
			}
			if _, err := layout.ReadCode(memory, want.Address+8); err == nil {
				t.Fatalf("what follows the start of %s passes for code", function)
			}
		}
	})
}
