package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layers lists the C of this folder from the bottom up. A name stands for a .c file and its
// header, which may use only what comes before them.
var layers = slices.Concat(
	[]string{"api", "abi", "funcs", "call", "mutex", "heap", "rank", "words", "traits", "moved"}, // the process
	[]string{"memory", "spawn", "setting", "agent", "notes", "dying", "uncaught"},                // the way to the agent
	[]string{"memo", "sites", "cpython", "python", "cfi", "callers"},                             // sites
	[]string{"breach", "thread_level"},                                                           // broken rules

	[]string{"imports", "extensions", "origins", "lifetimes"}, // what the program holds

	[]string{"objects", "groups", "comms", "patterns", "types", "describe"},   // handles
	[]string{"forbid", "phase", "validity", "payload", "makers", "arguments"}, // checks of arguments

	[]string{"typecheck"}, // checks of datatypes

	[]string{"coarse", "ring", "requests", "statuses", "partitions"}, // rings and requests

	[]string{"usage"}, // checks of rare calls

	[]string{"leaks", "callbacks"}, // checks of handles

	[]string{"footprint", "intervals"}, // ranges of memory

	[]string{"window", "epochs", "accesses", "reach", "windows"}, // checks of windows

	[]string{"contents", "operands", "loans", "buffers"}, // checks of memory

	[]string{"fatal"}, // the library's errors
	[]string{"lifecycle", "thread", "record", "calls", "wrappers", "setup", "runtime"}, // entry points
)

func layerOf(t *testing.T, file string) int {
	t.Helper()
	layer := slices.Index(layers, strings.TrimSuffix(file, filepath.Ext(file)))
	if layer < 0 {
		t.Fatalf("%s has no place in layers", file)
	}
	return layer
}

func sources(t *testing.T, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	return files
}

func TestIncludesGoOneWay(t *testing.T) {
	include := regexp.MustCompile(`#include "(\w+\.h)"`)
	for _, file := range sources(t, "*.[ch]") {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range include.FindAllStringSubmatch(string(text), -1) {
			if layerOf(t, match[1]) > layerOf(t, file) {
				t.Errorf("%s includes %s, which lies above it", file, match[1])
			}
		}
	}
}

// A declaration in the wrong header would hide a call from the test of includes.
func TestSymbolsGoOneWay(t *testing.T) {
	object := filepath.Join(t.TempDir(), "object.o")
	definedIn, usedBy := map[string]string{}, map[string][]string{}
	for _, file := range sources(t, "*.c") {
		// Without inlining, the wrappers share one copy of the per-call path and compile quickly.
		if out, err := exec.Command("cc", "-O0", "-Dalways_inline=unused", "-c", file, "-o", object).CombinedOutput(); err != nil {
			t.Fatalf("cc %s: %v\n%s", file, err, out)
		}
		symbols, err := exec.Command("nm", "-gP", object).Output()
		if err != nil {
			t.Fatalf("nm of %s: %v", file, err)
		}
		for line := range strings.Lines(string(symbols)) {
			if fields := strings.Fields(line); fields[1] == "U" {
				usedBy[fields[0]] = append(usedBy[fields[0]], file)
			} else {
				definedIn[fields[0]] = file
			}
		}
	}
	if definedIn["mt"] == "" || len(usedBy["mt"]) == 0 {
		t.Fatal("nm does not show the state of the rank as defined and used")
	}
	for symbol, owner := range definedIn {
		for _, user := range usedBy[symbol] {
			if layerOf(t, owner) > layerOf(t, user) {
				t.Errorf("%s uses %s of %s, which lies above it", user, symbol, owner)
			}
		}
	}
}
