package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestMistakesAreNamed(t *testing.T) {
	hang, err := filepath.Abs("../../testdata/traces/v1-hang.trace")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"analyse TRACE":                     "the commands are exec, analyze,",
		"-o a.trace exec -- ./app":          "exec must come first",
		"-o --kill-on-stall -- ./app":       "want a path",
		"--bpf off -output=a -- ./app":      "write --output, with two dashes",
		"export -format html TRACE":         "write --format, with two dashes",
		"analyze my run.trace":              `give one trace, not ["my" "run.trace"]`,
		"analyze --history maybe TRACE":     "want auto, on or off",
		"top --interval 0.01 TRACE":         "at least 100ms",
		"dump --job 7 TRACE":                `no job "7", only 3708944385`,
		"dump --from 5min TRACE":            "nothing is selected",
		"export -f html -o new/ TRACE":      "name a file, not a folder",
		"export -f html -o no/a.html TRACE": "there is no folder no",
		"merge -o - TRACE":                  "needs the name of a file",
	} {
		args := strings.Fields(line)
		if last := len(args) - 1; args[last] == "TRACE" {
			args[last] = hang
		}
		cmd, args := choose(args)
		if err := cmd.execute(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("mpitrace %s: got %v, want %q", line, err, want)
		}
	}
}

func TestAProgramsOwnFlagsAreLeftAlone(t *testing.T) {
	flags, _ := execCommand.flagSet()
	for _, line := range []string{
		"-- ./app -output a", "./app -output a", "-o a.trace ./app -output a", "--kill-on-stall ./app -output a", "--bpf=off ./app -help",
	} {
		if err := checkDashes(flags, strings.Fields(line)); err != nil {
			t.Errorf("mpitrace exec %s: %v", line, err)
		}
	}
}
