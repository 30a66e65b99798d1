package planted_test

import (
	"testing"

	"mpitrace/internal/test/planted"
)

// One fault of each class, none of which hangs or depends on timing. "make bench ROWS=misuse" plants them all.
func TestAFaultOfEachClassIsCaughtAndItsTwinIsNot(t *testing.T) {
	repertoire := planted.Read(t)
	for _, fault := range []string{"derived-type", "kept-group", "never-completed", "funneled", "past-the-end", "one-tag", "expects-more", "send-changed"} {
		for seed, library := range planted.Libraries {
			t.Run(fault+"/"+library.Name, func(t *testing.T) {
				program := repertoire.Draw(uint64(seed), fault, library)
				if report := program.Run(t, "30s"); program.Judge(report) != planted.Caught {
					t.Errorf("%v is not caught in %v", program, report)
				}
				if report := program.Twin().Run(t, "30s"); planted.Alarmed(report) {
					t.Errorf("%v is correct, and gets %v", program.Twin(), report)
				}
			})
		}
	}
}
