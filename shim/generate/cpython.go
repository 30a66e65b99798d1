package main

import (
	"fmt"
	"strings"

	"mpitrace/shim/cpython"
)

// layoutFields names what the shim needs of a layout.
func layoutFields(l *cpython.Layout) []field {
	return []field{
		{"minor", uint64(l.Minor)},
		{"thread_frame", l.ThreadFrame}, {"thread_cframe", l.ThreadCFrame}, {"cframe_frame", l.CFrameFrame},
		{"frame_previous", l.FramePrevious}, {"frame_code", l.FrameCode}, {"frame_instruction", l.FrameInstruction},
		{"frame_lasti", l.FrameLasti}, {"lasti_size", uint64(l.LastiOffset(1))},
		{"frame_owner", l.FrameOwner}, {"owner_entry", l.OwnerEntry},
		{"code_file", l.CodeFile}, {"code_name", l.CodeName}, {"code_instructions", l.CodeInstructions},
		{"ascii_data", l.ASCIIData}, {"compact_data", l.CompactData},
	}
}

type field struct {
	name  string
	value uint64
}

func pythonLayouts() string {
	var out strings.Builder
	out.WriteString("enum {\n")
	for _, f := range []field{
		{"OBJECT_TYPE", cpython.ObjectType}, {"TYPE_DEALLOC", cpython.TypeDealloc}, {"CODE_TAG_BITS", cpython.CodeTagBits},
		{"UNICODE_LENGTH", cpython.UnicodeLength}, {"UNICODE_STATE", cpython.UnicodeState},
	} {
		fmt.Fprintf(&out, "\tCPYTHON_%s = %d,\n", f.name, f.value)
	}
	out.WriteString("};\n\nstatic const struct cpython_layout {\n")
	for _, f := range layoutFields(&cpython.Layout{}) {
		fmt.Fprintf(&out, "\tunsigned %s;\n", f.name)
	}
	out.WriteString("} cpython_layouts[] = {\n")
	for _, layout := range cpython.Layouts {
		var values []string
		for _, f := range layoutFields(&layout) {
			values = append(values, fmt.Sprint(f.value))
		}
		fmt.Fprintf(&out, "\t{%s},\n", strings.Join(values, ", "))
	}
	return out.String() + "};\n"
}
