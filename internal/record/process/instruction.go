package process

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"

	"github.com/prometheus/procfs"

	"mpitrace/trace"
)

const longestInstruction = 15

// An extension is a set of instructions, and flag is how /proc/cpuinfo lists it.
type extension struct{ name, flag string }

var (
	avx    = extension{"AVX", "avx"}
	avx512 = extension{"AVX-512", "avx512f"}
)

func cpuFlags() []string {
	fs, _ := procfs.NewDefaultFS()
	if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
		return cpus[0].Flags
	}
	return nil
}

// illegalInstruction names an extension only if the instruction needs it and the CPU's flags lack it.
func illegalInstruction(code []byte, flags []string) (trace.Meaning, string) {
	decode := decodeX86
	if runtime.GOARCH == "arm64" {
		decode = decodeARM
	}
	trap, needs := decode(append(slices.Clone(code), make([]byte, longestInstruction)...))
	if trap && len(code) > 0 {
		return trace.Trap, ""
	}
	for _, e := range needs {
		if len(flags) > 0 && !slices.Contains(flags, e.flag) {
			return trace.MissingInstruction, e.name
		}
	}
	return "", ""
}

func decodeARM(code []byte) (trap bool, needs []extension) {
	word := binary.LittleEndian.Uint32(code)
	if word>>25&0xf == 2 {
		needs = []extension{{"SVE", "sve"}}
	}
	return word>>16 == 0, needs
}

func decodeX86(code []byte) (trap bool, needs []extension) {
	for bytes.IndexByte([]byte("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3"), code[0]) >= 0 || code[0]&0xf0 == 0x40 { // prefixes
		code = code[1:]
	}
	switch first, second := code[0], code[1]; {
	case first == 0x0f && (second == 0x0b || second == 0xb9 || second == 0xff): // ud2, ud1, ud0
		return true, nil
	case first == 0x0f && second == 0x38 && 0xc8 <= code[2] && code[2] <= 0xcd:
		return false, []extension{{"SHA", "sha_ni"}}
	case first == 0x0f && (second == 0x78 || second == 0x79 || second == 0x2b):
		return false, []extension{{"SSE4a", "sse4a"}}
	case first == 0x8f && second&0x1f >= 8 && second&0x1f <= 9:
		return false, []extension{{"XOP", "xop"}}
	case first == 0x62 && (second&7 == 5 || second&7 == 6):
		return false, []extension{avx512, {"AVX-512 FP16", "avx512_fp16"}}
	case first == 0x62 && second&7 != 4:
		return false, []extension{avx512}
	case first == 0xc5:
		return false, vexNeeds(1, code[2], second&4 != 0)
	case first == 0xc4:
		return false, vexNeeds(second&0x1f, code[3], code[2]&4 != 0)
	}
	return false, nil
}

// vexOpcodes has the ranges of opcodes that need more than AVX; those that are wide, only on 256 bits.
var vexOpcodes = []struct {
	table, first, last byte
	wide               bool
	extension
}{
	{1, 0x41, 0x4b, false, avx512}, {1, 0x90, 0x99, false, avx512},
	{1, 0x60, 0x6d, true, extension{"AVX2", "avx2"}}, {1, 0xd1, 0xe5, true, extension{"AVX2", "avx2"}},
	{1, 0xf1, 0xfe, true, extension{"AVX2", "avx2"}}, {2, 0x58, 0x5a, false, extension{"AVX2", "avx2"}},
	{2, 0x90, 0x93, false, extension{"AVX2", "avx2"}}, {3, 0x38, 0x39, false, extension{"AVX2", "avx2"}},
	{2, 0x49, 0x4b, false, extension{"AMX", "amx_tile"}}, {2, 0x5c, 0x5e, false, extension{"AMX", "amx_tile"}},
	{2, 0x50, 0x53, false, extension{"AVX-VNNI", "avx_vnni"}},
	{2, 0x96, 0xaf, false, extension{"FMA", "fma"}}, {2, 0xb6, 0xbf, false, extension{"FMA", "fma"}},
	{2, 0xf5, 0xf7, false, extension{"BMI2", "bmi2"}},
	{3, 0x5c, 0x5f, false, extension{"FMA4", "fma4"}}, {3, 0x68, 0x7f, false, extension{"FMA4", "fma4"}},
}

func vexNeeds(table, opcode byte, wide bool) []extension {
	for _, o := range vexOpcodes {
		if o.table == table && o.first <= opcode && opcode <= o.last && (wide || !o.wide) {
			return []extension{o.extension}
		}
	}
	return []extension{avx}
}
