package config

import (
	"regexp"
	"testing"
	"time"
)

func TestRecordingSurvivesAShellAsOneWord(t *testing.T) {
	want := Recording{
		Run: "1f", Agent: "/opt/my tools/mpitrace", Parts: "/data/a,b&c;$(d) ~'é\"/run.trace.parts", StallAfter: 90 * time.Second,
		MaxSize: 1 << 30, MaxTotalSize: 1 << 32, KeepFree: 1 << 20, BPF: "auto", Output: "/data/*.trace", KillOnStall: true, Quiet: true, Metrics: "/a b/c.prom", OTLP: "http://localhost:4318/?a=b&c",
	}
	want.Code.User, want.Code.Library = "/opt/my app:lib*.so", "vendor"
	word := want.Encode()
	if !regexp.MustCompile(`^[\w%+=,.-]+$`).MatchString(word) {
		t.Errorf("a shell would change %q", word)
	}
	if got, err := Decode(word); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDamagedRecordingIsRefused(t *testing.T) {
	for _, word := range []string{"", "1", "stall=soon,max=1", "stall=1s,max=1,parts=%zz"} {
		if _, err := Decode(word); err == nil {
			t.Errorf("%q was accepted", word)
		}
	}
}
