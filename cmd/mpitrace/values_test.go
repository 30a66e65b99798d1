package main

import (
	"testing"
	"time"
)

func TestSizesAsTyped(t *testing.T) {
	for text, want := range map[string]sizeValue{
		"1g": 1 << 30, "1G": 1 << 30, "1GiB": 1 << 30, "1 gib": 1 << 30, "1GB": 1e9, "1.5m": 3 << 19, "1,000,000": 1e6,
		"": 0, "0": 0, "5": 0, "-1g": 0, "big": 0, "1,5g": 0, "10000000t": 0,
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
		"10 mins": 10 * time.Minute, "1 minute": time.Minute, "30secs": 30 * time.Second, "2 hrs": 2 * time.Hour, "10ms": 10 * time.Millisecond,
		"1 30": 0, "10:00": 0, "": 0, "0": 0, "-1s": 0, "nan": 0, "soon": 0,
	} {
		var got durationValue
		if err := got.Set(text); time.Duration(got) != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %v and %v, want %v", text, time.Duration(got), err, want)
		}
	}
}

func TestPathsAsTyped(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for text, want := range map[string]pathValue{
		"~/a b.trace": "/home/me/a b.trace", "~": "/home/me", "~a": "~a", "-": "-", "./-a": "./-a", "--kill-on-stall": "", "--": "",
	} {
		var got pathValue
		if err := got.Set(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}
