package main

import (
	"testing"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/internal/record/launch"
)

func TestFlagsOverrideVariables(t *testing.T) {
	for name, value := range map[string]string{
		"OUTPUT": "a.trace", "PARTS_DIR": "/local", "STALL_AFTER": "overridden", "KILL_ON_STALL": "yes", "MAX_SIZE": "2g",
		"MAX_TOTAL_SIZE": "8g", "KEEP_FREE": "1m", "BPF": "OFF", "OTLP": "http://localhost:4318", "SAMPLE": "50 Hz",
	} {
		t.Setenv("MPITRACE_"+name, value)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings := declareSettings(flags)
	if err := flags.Parse([]string{"--stall-after", "5m"}); err != nil {
		t.Fatal(err)
	}
	want := launch.Options{
		Output: "a.trace", PartsDir: "/local", StallAfter: 5 * time.Minute, KillOnStall: true, MaxSize: 2 << 30,
		MaxTotalSize: 8 << 30, KeepFree: 1 << 20, BPF: "off", OTLP: "http://localhost:4318", Sample: 50,
	}
	if got, err := settings(); got != want || err != nil {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
