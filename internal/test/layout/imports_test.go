// Package layout holds the imports between the project's groups to what docs/architecture.md says.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// allowed names what each group may import beside itself. A package belongs to the longest group
// that holds it. Test files may import anything.
var allowed = map[string][]string{
	"shim":             {},
	"trace":            {"shim/calls"},
	"bpf":              {"trace"},
	"internal/version": {},
	"internal/spool":   {"trace"},

	"internal/record": {"trace", "shim", "bpf", words, "internal/version", "internal/spool"},
	// The watcher and the closing summary run the analysis, and --otlp exports it.
	"internal/record/launch": {"internal/record", "trace", "shim", "analyze", "export", "internal/present", "internal/version", "internal/spool"},
	"internal/record/doctor": {"internal/record", "trace", "shim", "internal/present", "internal/version", "internal/spool"},

	"internal/redact": {"trace", "shim/calls", "shim/fingerprint", "analyze", words},

	"analyze":                 {"trace", "shim/calls", words, "internal/present/advice"},
	"analyze/report":          {"trace", "shim/calls", words, "analyze/internal/model/clock"},
	"analyze/internal/model":  {"trace", "shim/calls", words, "analyze/report", "analyze/netmap", "analyze/frames", "analyze/internal/threshold"},
	"analyze/internal/detect": {"trace", "shim/calls", words, "internal/present/advice", "analyze/report", "analyze/netmap", "analyze/frames", "analyze/internal"},

	"internal/present":     {"trace", "shim/calls", "analyze"},
	"internal/present/top": {"trace", "analyze", "internal/present", "internal/record/parts"},
	"export":               {"trace", "shim/calls", "analyze", "internal/present", "internal/version"},

	"internal/summaries": {"trace", "analyze"},

	"cmd": {"trace", "internal/redact", "shim", "bpf", "analyze", "export", "internal/record", "internal/present", "internal/version", "internal/spool", "internal/summaries"},

	"internal/test":              {anything},
	"export/internal/exporttest": {anything},
}

const (
	anything  = "."
	words     = "internal/present/words"
	detectors = "analyze/internal/detect"
)

func within(pkg, folder string) bool {
	return folder == anything || pkg == folder || strings.HasPrefix(pkg, folder+"/")
}

func groupOf(pkg string) string {
	for pkg != "." && allowed[pkg] == nil {
		pkg = path.Dir(pkg)
	}
	return pkg
}

// subjectOf returns "hang" for the detectors of hangs, and "" for a package that holds no detector.
func subjectOf(pkg string) string {
	if rest, ok := strings.CutPrefix(pkg, detectors+"/"); ok {
		return strings.Split(rest, "/")[0]
	}
	return ""
}

func mayImport(from, to string) bool {
	if subjectOf(from) != "" && subjectOf(to) != "" {
		return subjectOf(from) == subjectOf(to)
	}
	group := groupOf(from)
	return group != "." && (within(to, group) || slices.ContainsFunc(allowed[group], func(folder string) bool { return within(to, folder) }))
}

func TestImportsFollowTheLayout(t *testing.T) {
	checkout, seen := os.DirFS("../../.."), 0
	err := fs.WalkDir(checkout, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata" || file == "build" || file == "dist":
			return fs.SkipDir
		case path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(checkout, file)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			if to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "mpitrace/"); ours {
				if seen++; !mayImport(path.Dir(file), to) {
					t.Errorf("%s may not import %s", file, to)
				}
			}
		}
		return nil
	})
	if err != nil || seen == 0 {
		t.Errorf("saw %d imports: %v", seen, err)
	}
}

func TestWhatTheLayoutForbids(t *testing.T) {
	for _, pair := range [][2]string{
		{"internal/record/agent", "analyze"},
		{"analyze", "internal/record/parts"},
		{"cmd/mpitrace", "internal/test/tracetest"},
		{detectors + "/hang", detectors + "/network"},
		{"analyze/internal/model/ledger", detectors + "/hang"},
		{"analyze/report", "analyze/internal/model"},
		{"unlisted", "trace"},
	} {
		if mayImport(pair[0], pair[1]) {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
