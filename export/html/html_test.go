package html

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"mpitrace/export/internal/exporttest"
	"mpitrace/internal/test/tracetest"
)

// The pages are tried in a browser by internal/test/acceptance/export.

func TestBulkPageStaysSmallWhenNoTwoCallsAreAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sites := make([]string, 2000)
	for i := range sites {
		for range 20 {
			sites[i] += fmt.Sprintf("%x", random.Uint64())
		}
		sites[i] += fmt.Sprint(" solver.cpp:", i+1)
	}
	job := tracetest.New(2)
	for range DefaultBudget/2 + 1000 {
		tag, size, site := random.IntN(30_000), random.Int64N(1<<20), sites[random.IntN(len(sites))]
		job.Rank(0).Compute(time.Duration(random.IntN(1e7))).Send(1, tag, size).At(site)
		job.Rank(1).Recv(0, tag, size).At(site)
	}
	var page bytes.Buffer
	notices, err := Write(&page, exporttest.Source(t, job.Finalize().Build(t)))
	if t.Logf("%d bytes", page.Len()); err != nil || page.Len() >= 10e6 || !strings.Contains(strings.Join(notices, ""), "are folded") {
		t.Errorf("error %v, notices %q", err, notices)
	}
}
