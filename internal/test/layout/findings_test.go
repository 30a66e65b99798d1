package layout

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	kindInCode = regexp.MustCompile(`(?m)^(?:\t|const )\w+ +(?:report\.)?Kind = "(.+)"`)
	heading    = regexp.MustCompile(`(?m)^#+ `)
)

func readAll(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	checkout, texts := os.DirFS("../../.."), map[string]string{}
	for _, pattern := range patterns {
		files, _ := fs.Glob(checkout, pattern) // fails only for a bad pattern
		for _, file := range files {
			text, err := fs.ReadFile(checkout, file)
			if err != nil {
				t.Fatal(err)
			}
			texts[file] = string(text)
		}
	}
	return texts
}

func TestEveryKindOfFindingHasOneEntryInTheManual(t *testing.T) {
	const home = "docs/findings.md"
	entries := map[string]int{}
	for _, source := range readAll(t, "analyze/*.go", "analyze/report/*.go", "analyze/internal/detect/*/*.go") {
		for _, match := range kindInCode.FindAllStringSubmatch(source, -1) {
			entries[match[1]] = 0
		}
	}
	if len(entries) == 0 {
		t.Fatal("found no kind in the code")
	}
	for page, text := range readAll(t, "README.md", "docs/*.md", "docs/*/*.md") {
		for _, section := range heading.Split(text, -1) {
			title, body, _ := strings.Cut(section, "\n")
			kind := strings.Trim(title, "`")
			_, known := entries[kind]
			switch {
			case known && page == home:
				entries[kind]++
				for _, part := range []string{"**Evidence.**", "**What to do.**", "**When it can be wrong.**"} {
					if !strings.Contains(body, part) {
						t.Errorf("the entry of %s lacks %s", kind, part)
					}
				}
			case known:
				t.Errorf("%s describes %s, which belongs in %s", page, kind, home)
			case page == home && strings.Contains(body, "**Evidence.**"):
				t.Errorf("%s describes %s, which is no kind in the code", home, kind)
			}
		}
	}
	for kind, n := range entries {
		if n != 1 {
			t.Errorf("%s has %d entries for %s", home, n, kind)
		}
	}
}
