package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// The relay finds the job on the command line before Go starts, so it must know which flags take a value.
func TestTheRelayKnowsEverySwitch(t *testing.T) {
	source, err := os.ReadFile("../../internal/record/launch/child/start.c")
	if err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	declareSettings(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		name := "--" + f.Name
		if f.NoOptDefVal == "" {
			name = "-" + f.Shorthand
		}
		if name != "-" && !strings.Contains(string(source), `"`+name+`"`) {
			t.Errorf("takes_next_word does not know %s", name)
		}
	})
}
