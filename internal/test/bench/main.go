// Command bench measures what mpitrace costs, beside no tool and beside EZTrace, and prints each
// figure with its target. Its arguments name the sections to run; the default is all of them.
package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

type section struct {
	name, title string
	run         func(*bench)
}

var sections = []section{
	{"calls", "Time added to a call", benchCalls},
	{"sites", "Time added by finding the user's line", benchSites},
	{"programs", "Whole commands on 2 ranks", benchPrograms},
	{"check", "Whole commands under --check", benchCheck},
	{"samples", "Top functions beside those of perf", benchSamples},
	{"sampling", "CPU time that sampling adds", benchSampling},
	{"memory", "Memory added to a ping-pong at full speed", benchMemory},
	{"idle", "CPU of the agent beside a job that makes no progress", benchIdle},
	{"delays", "How late a verdict comes, and what a kill loses", benchDelays},
	{"deaths", "First rank and cause of 100 seeded deaths", benchDeaths},
	{"misuse", "Planted misuses of MPI, and their correct twins", benchMisuse},
	{"crowd", "Verdict and stacks of 1,000 sleeping ranks on one host", benchCrowd},
	{"probes", "TCP between two lab hosts, with and without the eBPF probes", benchProbes},
	{"analyze", "Full analysis of 64 ranks (simulated)", benchAnalyze},
	{"verdict", "Verdict on a hang (simulated)", benchVerdict},
	{"million", "Verdict on a hang of a million ranks (simulated)", benchMillion},
	{"cluster", "64 real ranks on 16 lab hosts", benchCluster},
	{"preflight", "Preflight of 16 lab hosts, healthy and with each fault", benchPreflight},
	{"fleet", "Many jobs summed up (made summaries, and copies of a format 1 trace)", benchFleet},
}

func main() {
	chosen, err := choose(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	failed := false
	for _, s := range chosen {
		fmt.Printf("\n%s: %s\n", s.name, s.title)
		start := time.Now()
		failed = !s.measure() || failed
		fmt.Printf("  (took %v)\n", time.Since(start).Round(time.Second))
	}
	if failed {
		os.Exit(1)
	}
}

func choose(names []string) ([]section, error) {
	var known []string
	var chosen []section
	for _, s := range sections {
		known = append(known, s.name)
		if len(names) == 0 || slices.Contains(names, s.name) {
			chosen = append(chosen, s)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no section %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// measure reports whether the section could be measured. A missed target is no failure.
func (s section) measure() bool {
	b, done := new(bench), make(chan struct{})
	go func() {
		defer close(done)
		defer b.cleanUp()
		s.run(b)
	}()
	<-done
	return !b.failed
}

// bench is to a section what testing.T is to a test.
type bench struct {
	cleanups []func()
	failed   bool
}

func (b *bench) Helper() {}

func (b *bench) Cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

// cleanUp ends the jobs and removes the files that the section has made so far.
func (b *bench) cleanUp() {
	for _, f := range slices.Backward(b.cleanups) {
		f()
	}
	b.cleanups = nil
}

func (b *bench) Errorf(format string, args ...any) {
	b.failed = true
	fmt.Printf("  FAILED: "+format+"\n", args...)
}

func (b *bench) Fatalf(format string, args ...any) {
	b.Errorf(format, args...)
	runtime.Goexit()
}

func (b *bench) Skipf(format string, args ...any) {
	fmt.Printf("  skipped: "+format+"\n", args...)
	runtime.Goexit()
}

// row prints a figure beside its target.
func (b *bench) row(met bool, what, target, figure string, args ...any) {
	verdict := map[bool]string{true: "met", false: "MISSED"}[met]
	fmt.Printf("  %-6s  %-24s %-28s %s\n", verdict, what, target, fmt.Sprintf(figure, args...))
}

// note prints a figure that has no target.
func (b *bench) note(what, figure string, args ...any) {
	fmt.Printf("  %-6s  %-24s %-28s %s\n", "", what, "", fmt.Sprintf(figure, args...))
}
