package process

import (
	"testing"

	"mpitrace/trace"
)

func TestAnExtensionIsNamedOnlyIfTheCPULacksIt(t *testing.T) {
	haswell := []string{"avx", "avx2", "fma", "bmi2"}
	for _, c := range []struct {
		name, code string
		flags      []string
		meaning    trace.Meaning
		extension  string
	}{
		{"vaddpd zmm", "\x62\xf1\xfd\x48\x58\xc1", haswell, trace.MissingInstruction, "AVX-512"},
		{"vaddpd zmm where it exists", "\x62\xf1\xfd\x48\x58\xc1", []string{"avx512f"}, "", ""},
		{"vaddpd zmm on an unknown CPU", "\x62\xf1\xfd\x48\x58\xc1", nil, "", ""},
		{"kmovw", "\xc5\xf8\x92\xc8", haswell, trace.MissingInstruction, "AVX-512"},
		{"vfmadd231pd", "\xc4\xe2\xf5\xb8\xc2", []string{"avx"}, trace.MissingInstruction, "FMA"},
		{"vpaddd ymm", "\xc5\xfd\xfe\xc1", []string{"avx"}, trace.MissingInstruction, "AVX2"},
		{"vfmaddpd", "\xc4\xe3\xf1\x69\xc3\x20", haswell, trace.MissingInstruction, "FMA4"},
		{"ud2", "\x0f\x0b", haswell, trace.Trap, ""},
		{"ud1 of a sanitizer", "\x67\x0f\xb9\x40\x02", haswell, trace.Trap, ""},
		{"unreadable", "", haswell, "", ""},
	} {
		if meaning, extension := illegalInstruction([]byte(c.code), c.flags); meaning != c.meaning || extension != c.extension {
			t.Errorf("%s: got %q %q, want %q %q", c.name, meaning, extension, c.meaning, c.extension)
		}
	}
}
