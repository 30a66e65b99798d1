package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestOnlyADisclosedReportHasQuotedText(t *testing.T) {
	const secret = "hunter2"
	said := Say("it said %s", List{Say("%q", Quoted(secret))})
	r := &Report{
		KeptOutput: []Quoted{secret},
		Findings:   []Finding{{Summary: said, Evidence: []Statement{said}, Advice: []Statement{said}}},
		Jobs:       []JobOutcome{{Findings: []Brief{{Summary: said}}}},
	}
	for _, c := range []struct {
		report *Report
		want   int
	}{{r.Disclosed(), 5}, {r, 0}} {
		text, err := json.Marshal(c.report)
		if got := strings.Count(string(text), secret); err != nil || got != c.want {
			t.Errorf("the text is there %d times, want %d: %s %v", got, c.want, text, err)
		}
	}
	if text := fmt.Sprintf("%v %+v", r, r); strings.Contains(text, secret) {
		t.Errorf("printed: %s", text)
	}
}
