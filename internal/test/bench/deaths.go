package main

import (
	"fmt"
	"maps"
	"slices"

	"mpitrace/internal/test/deaths"
	"mpitrace/internal/test/mpitest"
)

const deathSeed = 1

// benchDeaths judges the reports on 100 deaths: 85 on this machine's kernel, and 15 on the guest's.
func benchDeaths(b *bench) {
	local, inGuest := deaths.Draw(deathSeed, 85, 15)
	byCause, total := map[string]map[deaths.Verdict]int{}, map[deaths.Verdict]int{}
	judge := func(d deaths.Death, where string, report *mpitest.Report) {
		verdict := d.Judge(report)
		if byCause[d.Cause] == nil {
			byCause[d.Cause] = map[deaths.Verdict]int{}
		}
		byCause[d.Cause][verdict]++
		if total[verdict]++; verdict != deaths.Right {
			fmt.Printf("  %s %s: %v: %v\n", verdict, where, d, report)
		}
	}
	for _, d := range local {
		judge(d, "here", d.Run(b).Analyze(b))
		b.cleanUp()
	}
	guest := mpitest.NewGuest(b)
	var jobs []mpitest.GuestJob
	for _, d := range inGuest {
		jobs = append(jobs, d.AddTo(b, guest))
	}
	guest.Run(b)
	for i, d := range inGuest {
		judge(d, "in the guest", mpitest.Analyze(b, jobs[i].Trace()))
	}

	const figure = "%d right, %d unnamed, %d wrong"
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		n := byCause[cause]
		b.note(cause, figure, n[deaths.Right], n[deaths.Unnamed], n[deaths.Wrong])
	}
	b.row(total[deaths.Right] >= 98 && total[deaths.Wrong] == 0, "all", "98 right, none wrong", figure,
		total[deaths.Right], total[deaths.Unnamed], total[deaths.Wrong])
}
