package main

import (
	"fmt"

	"mpitrace/internal/test/planted"
)

// benchMisuse plants each fault once on each library, and runs the twins.
func benchMisuse(b *bench) {
	repertoire := planted.Read(b)
	byClass := map[string]map[planted.Verdict]int{}
	for _, kind := range planted.Kinds {
		byClass[kind] = map[planted.Verdict]int{}
	}
	const figure = "%d caught, %d stopped by the library and named, %d missed"
	for seed, library := range planted.Libraries {
		total, alarms := map[planted.Verdict]int{}, 0
		for _, fault := range repertoire.Faults {
			program := repertoire.Draw(uint64(seed), fault.Name, library)
			report := program.Run(b, "2s")
			verdict := program.Judge(report)
			byClass[fault.Kinds[0]][verdict]++
			if total[verdict]++; verdict == planted.Missed {
				fmt.Printf("  missed: %v: %v\n", program, report)
			}
			if report = program.Twin().Run(b, "20s"); planted.Alarmed(report) {
				alarms++
				fmt.Printf("  alarm: %v: %v\n", program.Twin(), report)
			}
			b.cleanUp()
		}
		all := len(repertoire.Faults)
		b.row(100*total[planted.Missed] <= 5*all, library.Name, "at most 5% missed", figure, total[planted.Caught], total[planted.Stopped], total[planted.Missed])
		b.row(alarms == 0, library.Name+", twins", "no alarm", "%d alarms in %d", alarms, all)
	}
	for _, kind := range planted.Kinds {
		n := byClass[kind]
		b.note(kind, figure, n[planted.Caught], n[planted.Stopped], n[planted.Missed])
	}
}
