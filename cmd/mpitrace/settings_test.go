package main

import (
	"testing"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/internal/launch"
)

func TestSizesAsTyped(t *testing.T) {
	for text, want := range map[string]sizeValue{
		"1g": 1 << 30, "1G": 1 << 30, "1GiB": 1 << 30, "1 gib": 1 << 30, "1GB": 1e9, "1.5m": 3 << 19, "1,000,000": 1e6,
		"": 0, "0": 0, "5": 0, "-1g": 0, "big": 0, "10000000t": 0,
	} {
		var got sizeValue
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %d and %v, want %d", text, got, err, want)
		}
	}
}

func TestDurationsAsTyped(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "0.5": time.Second / 2, "2S": 2 * time.Second, "5min": 5 * time.Minute, "1h 30m": 90 * time.Minute,
		"": 0, "0": 0, "-1s": 0, "nan": 0, "soon": 0,
	} {
		var got durationValue
		if err := got.Set(text); time.Duration(got) != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %v and %v, want %v", text, time.Duration(got), err, want)
		}
	}
}

func TestFlagsOverrideVariables(t *testing.T) {
	for name, value := range map[string]string{
		"OUTPUT": "a.trace", "PARTS_DIR": "/local", "STALL_AFTER": "overridden", "KILL_ON_STALL": "yes", "MAX_SIZE": "2g",
		"BPF": "OFF", "OTLP": "http://localhost:4318",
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
		BPF: "off", OTLP: "http://localhost:4318",
	}
	if got, err := settings(); got != want || err != nil {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
