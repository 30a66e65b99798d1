package report_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func TestAStatementKeepsItsValues(t *testing.T) {
	ranks, site := []int32{2, 1}, report.Site{Site: &trace.Site{Function: "step", File: "/src/100%d.c", Line: 12}}
	sizes := report.List{report.Say("%s", report.Bytes(1024)), report.Text("100% more")}
	s := report.Say("%s at %s", report.Ranks(ranks), site).Then(report.Say(" sent %s", sizes))
	ranks[0] = 7
	if text, err := json.Marshal(s); err != nil || string(text) != `"ranks 1-2 at step (100%d.c:12) sent 1 KiB and 100% more"` {
		t.Errorf("got %s and %v", text, err)
	}
	if got, want := slices.Collect(s.Values), []any{report.Ranks{2, 1}, site, report.Bytes(1024)}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
