package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"

	"mpitrace/analyze/report"
)

func TestCodeRulesComeFromFlagsOrVariables(t *testing.T) {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
	if err := os.Symlink(folder, "link"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", "/home/u")
	t.Setenv("MPITRACE_USER_CODE", "overridden")
	t.Setenv("MPITRACE_LIBRARY_CODE", "~/vendor::libfoo.so")
	var got report.CodeRules
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	complete := declareCodeRules(flags, &got)
	if err := flags.Parse([]string{"--user-code", "./src/", "--user-code=link"}); err != nil {
		t.Fatal(err)
	}
	want := report.CodeRules{User: folder + "/src:link:" + folder, Library: "/home/u/vendor:libfoo.so"}
	if err := complete(); err != nil || got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
