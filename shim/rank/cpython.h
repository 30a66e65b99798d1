/* Code generated from shim/cpython/layout.go. DO NOT EDIT. */
enum {
	CPYTHON_OBJECT_TYPE = 8,
	CPYTHON_TYPE_DEALLOC = 48,
	CPYTHON_CODE_TAG_BITS = 3,
	CPYTHON_UNICODE_LENGTH = 16,
	CPYTHON_UNICODE_STATE = 32,
};

static const struct cpython_layout {
	unsigned minor;
	unsigned thread_frame;
	unsigned thread_cframe;
	unsigned cframe_frame;
	unsigned frame_previous;
	unsigned frame_code;
	unsigned frame_instruction;
	unsigned frame_lasti;
	unsigned lasti_size;
	unsigned frame_owner;
	unsigned owner_entry;
	unsigned code_file;
	unsigned code_name;
	unsigned code_instructions;
	unsigned ascii_data;
	unsigned compact_data;
} cpython_layouts[] = {
	{9, 24, 0, 0, 24, 32, 0, 104, 1, 0, 0, 104, 112, 0, 48, 72},
	{10, 24, 48, 0, 24, 32, 0, 96, 2, 0, 0, 104, 112, 0, 48, 72},
	{11, 0, 56, 8, 48, 32, 56, 0, 1, 69, 0, 112, 120, 184, 48, 72},
	{12, 0, 56, 0, 8, 0, 56, 0, 1, 70, 3, 112, 120, 192, 40, 56},
	{13, 72, 0, 0, 8, 0, 56, 0, 1, 70, 3, 112, 120, 200, 40, 56},
	{14, 72, 0, 0, 8, 0, 56, 0, 1, 74, 3, 112, 120, 208, 40, 56},
};
