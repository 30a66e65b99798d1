package unwind

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// Every row of the C library's tables must come out as binutils computes it, for both architectures.
func TestRowsAgreeWithReadelf(t *testing.T) {
	for compiler, registers := range map[string]string{
		"x86_64-linux-gnu-gcc": "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15",
		"aarch64-linux-gnu-gcc": "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 " +
			"x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 sp",
	} {
		t.Run(compiler, func(t *testing.T) {
			path := strings.TrimSpace(mpitest.Command(mpitest.NeedProgram(t, compiler), "-print-file-name=libc.so.6").OK(t).Stdout)
			image, err := os.ReadFile(path)
			mpitest.Must(t, err)
			// Code and tables lie at the same offsets in the file as in memory.
			p := Process{Memory: bytes.NewReader(image), Mappings: []Mapping{{End: uint64(len(image)), Path: path}}}
			m := p.moduleAt(0)
			checked, inFunction := 0, false
			for line := range strings.Lines(mpitest.Command("readelf", "--debug-dump=frames-interp,no-follow-links", path).OK(t).Stdout) {
				fields := strings.Fields(line)
				if strings.Contains(line, " CIE") || strings.Contains(line, " FDE") {
					inFunction = fields[3] == "FDE"
				} else if inFunction && len(fields) > 2 && len(fields[0]) == 16 {
					pc, _ := strconv.ParseUint(fields[0], 16, 64)
					r := p.rowAt(m, pc)
					if checked++; r == nil {
						t.Fatalf("no row for %s", line)
					}
					if cfa, ra := spell(r, strings.Fields(registers)); cfa != fields[1] || ra != "" && !strings.Contains(line, " "+ra+" ") {
						t.Fatalf("got CFA %s and return address %s for %s", cfa, ra, line)
					}
				}
			}
			if checked < 10000 || tables.rows > maxRows {
				t.Errorf("%d rows were checked, and %d are kept", checked, tables.rows)
			}
		})
	}
}

func spell(r *row, registers []string) (cfa, returnAddress string) {
	if cfa = "exp"; r.cfa.kind == fromRegister {
		cfa = fmt.Sprintf("%s%+d", registers[r.cfa.register], r.cfa.offset)
	}
	for _, rule := range r.rules {
		if rule.of == r.returnColumn && rule.kind == fromCFA {
			returnAddress = fmt.Sprintf("c%+d", rule.offset)
		}
	}
	return cfa, returnAddress
}
