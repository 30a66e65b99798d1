package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mpitrace/internal/test/mpitest"
)

// benchPreflight breaks both the rail that the launcher uses and another. The launchers take turns.
func benchPreflight(b *bench) {
	const hosts, rails, odd, limit = 16, 2, "h11", 20 * time.Second
	lab, libraries := mpitest.NewLab(b, hosts, rails), []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}
	run := func(what string, lib *mpitest.Library, target string, right func([]*mpitest.Finding) bool) {
		command := lab.Mpirun(b, lib, hosts).Preflight(b).Within(2 * time.Minute)
		start := time.Now()
		findings := command.Run(b).Report(b).Findings
		took := time.Since(start)
		findings = slices.DeleteFunc(findings, func(f *mpitest.Finding) bool { return f.Severity == "note" })
		var found string
		for _, f := range findings {
			found += fmt.Sprintf(", %s at %s", f.Kind, strings.Join(f.Hosts, " and "))
		}
		b.row(right(findings) && took < limit, what, fmt.Sprintf("%s, under %v", target, limit), "%.1f s with %s%s", took.Seconds(), lib, found)
	}
	for _, lib := range libraries {
		run("healthy", lib, "no warning", func(findings []*mpitest.Finding) bool { return len(findings) == 0 })
	}
	for i, fault := range mpitest.LabFaults {
		for rail := range rails {
			lab.Fault(b, fault.Name, odd, rail)
			run(fmt.Sprintf("%s on rail %d", fault.Name, rail), libraries[(i+rail)%len(libraries)], fault.Kind, func(findings []*mpitest.Finding) bool {
				return len(findings) == 1 && findings[0].Kind == fault.Kind && slices.Equal(findings[0].Hosts, []string{odd}) &&
					strings.Contains(findings[0].Text(), fault.Words)
			})
			lab.Do(b, "heal")
		}
	}
}
