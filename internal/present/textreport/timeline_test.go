package textreport_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/test/tracetest"
)

// timeTables returns the text about a ring in which rank 1 is slow.
func timeTables(t *testing.T, ranks int) string {
	t.Helper()
	job := tracetest.New(ranks)
	for r := range job.All {
		for range 4 {
			if r.ID == 1 {
				r.Compute(900 * time.Millisecond)
			}
			r.Compute(100 * time.Millisecond).Allreduce(8).At("step \x1b[2Japp.c:12")
			r.Sendrecv((r.ID+1)%ranks, (r.ID+ranks-1)%ranks, 0, 1<<20)
		}
	}
	analysed, err := analyze.Job(job.Finalize().Build(t), analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := textreport.Full(&text, analysed); err != nil {
		t.Fatal(err)
	}
	_, tables, _ := strings.Cut(text.String(), "Where the time went")
	return tables
}

func TestWhereTheTimeWent(t *testing.T) {
	for ranks, patterns := range map[int][]string{
		3: {
			`waiting at a collective +7.2s +60%`, `Critical path: 100% on rank 1\n`, `7.2s +7.2s +12 +96 B +MPI_Allreduce`,
			`7.2s +100% +rank 1 +code before MPI_Allreduce`, `\n +1 +4s .* 7.2s\n`, `MPI_Sendrecv +1 MiB +12 .*B/s`, `\n +2 +4 MiB +- +-\n`,
		},
		1000: {`wait most\n.*\n +1 +4s`, `\n +0-127 +508 MiB +4 MiB +-`, `\n +896-999 +4 MiB`},
	} {
		tables := timeTables(t, ranks)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(tables) {
				t.Errorf("with %d ranks, %q is not in:\n%s", ranks, pattern, tables)
			}
		}
		if strings.Count(tables, "\n") > 50 || strings.Contains(tables, "\x1b") {
			t.Errorf("with %d ranks the tables are long, or control the terminal:\n%q", ranks, tables)
		}
	}
}
