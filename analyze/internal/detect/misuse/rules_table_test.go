package misuse

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"mpitrace/analyze/report"
)

func init() {
	addRules(rule{
		name: "sample", kind: report.InvalidArgument, severity: report.Error, section: "Samples", demands: "take none",
		says:  func(b breach) report.Statement { return report.Say("takes %d", b.Values[0]) },
		other: "it began", advice: "Take none.",
	})
}

func TestEveryRuleFitsItsPlaceInTheRankAndIsWhole(t *testing.T) {
	for name, r := range rules {
		if len(name) > 31 || r.kind == "" || r.severity == "" || r.says == nil || r.adjust == nil && (r.section == "" || r.demands == "" || r.advice == "") {
			t.Errorf("the rule %q has too long a name, or lacks a field", name)
		}
	}
}

func TestEveryRuleThatTheShimNamesHasARow(t *testing.T) {
	files, err := filepath.Glob("../../../../shim/rank/*.[ch]")
	if len(files) == 0 {
		t.Fatalf("the shim has no source: %v", err)
	}
	reported := regexp.MustCompile(`mt_breach\("([^"]*)"`)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range reported.FindAllStringSubmatch(string(text), -1) {
			if _, known := rules[match[1]]; !known {
				t.Errorf("%s reports %q, which has no row", file, match[1])
			}
		}
	}
}
