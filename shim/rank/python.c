/* The Python line of a call. The caller may not hold the GIL, but only it changes its own frames,
 * and they keep their code objects alive. The functions of CPython used here take no lock and
 * allocate nothing. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "cpython.h"
#include "memo.h"
#include "notes.h"
#include "python.h"
#include "sites.h"
#include "uncaught.h"

enum { MAX_TEXT = 2048, GENERATION_BITS = 12 };

/* Each frame on the way to the user's line costs every call some nanoseconds. Imports add several. */
enum { MAX_PACKAGE_FRAMES = 8, MAX_FRAMES = 24 };

/* Whose line a frame is at. This goes into the spare bits of the line's site. */
enum { USERS, PACKAGES, IMPORTERS, NO_LINE };

static struct cpython_layout layout;
static struct {
	int (*is_initialized)(void);
	word (*this_thread)(void);
	word (*newest_interpreter)(void);
	word (*main_interpreter)(void);
	int (*line_at)(word code, int offset);
	void (*free_code)(word code);
} python;
static site_function *fortran_site;

#define FIELD(type, object, offset) (*(const type *)((object) + (offset)))

/* A new code object often takes the addresses of a freed one and of all its parts, and to compare
 * their contents would cost by their size. So frees are counted, by address. */
static uint64_t generations[1 << GENERATION_BITS];

INLINE uint64_t *generation_of(word code) { return &generations[code * 0x9e3779b97f4a7c15 >> (64 - GENERATION_BITS)]; }

static void count_and_free_code(word code) {
	__atomic_add_fetch(generation_of(code), 1, __ATOMIC_RELAXED);
	python.free_code(code);
}

static char *put_character(char *at, uint32_t point) {
	/* These surrogates stand for the bytes of a file's name that the locale could not decode. */
	int following = point < 0x80 || (point >= 0xdc80 && point <= 0xdcff) ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
	*at++ = following ? 0xff80 >> following | point >> 6 * following : point;
	while (following--) *at++ = 0x80 | (point >> 6 * following & 0x3f);
	return at;
}

/* Writes a str as UTF-8 with a NUL. Returns the place after that, or NULL if it does not fit. */
static char *put_string(char *at, const char *end, word string) {
	uint8_t state = FIELD(uint8_t, string, CPYTHON_UNICODE_STATE);
	unsigned width = state >> 2 & 7;
	bool compact = state >> 5 & 1, ascii = state >> 6 & 1;
	if (width != 1 && width != 2 && width != 4) return NULL;
	word data = !compact ? FIELD(word, string, layout.compact_data) : string + (ascii ? layout.ascii_data : layout.compact_data);
	for (word left = FIELD(word, string, CPYTHON_UNICODE_LENGTH); end - at > 4; left--, data += width) {
		if (!left) return put_character(at, 0);
		at = put_character(at, width == 1 ? *(const uint8_t *)data : width == 2 ? *(const uint16_t *)data : *(const uint32_t *)data);
	}
	return NULL;
}

static unsigned owner_of(const char *file) {
	static const char *const marks[] = {"/site-packages/", "/dist-packages/", "/lib/python3.", "/lib64/python3.", "<frozen "};
	if (strstr(file, "<frozen importlib.")) return IMPORTERS;
	for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
		if (strstr(file, marks[i])) return PACKAGES;
	return USERS;
}

static __attribute__((noinline)) word describe_line(uint64_t key, word code, word instruction) {
	char text[MAX_TEXT], *end = text + sizeof text;
	int offset = layout.frame_instruction ? instruction - code - layout.code_instructions : instruction * layout.lasti_size;
	int line = python.line_at(code, offset);
	char *file = line > 0 ? put_string(text, end, FIELD(word, code, layout.code_name)) : NULL;
	if (!file || !(end = put_string(file, end, FIELD(word, code, layout.code_file)))) return mt_memorize(key, NO_LINE);
	word site = mt_line_site(line, text, end - text);
	if (site) return mt_memorize(key, site | owner_of(file));
	return mt_sites_are_full() ? mt_memorize(key, NO_LINE) : NO_LINE;
}

/* Returns a frame's site, with its owner. */
INLINE word line_of(word frame) {
	if (layout.owner_entry && FIELD(uint8_t, frame, layout.frame_owner) >= layout.owner_entry) return NO_LINE;
	word code = FIELD(word, frame, layout.frame_code) & ~(word)CPYTHON_CODE_TAG_BITS;
	word instruction = layout.frame_instruction ? FIELD(word, frame, layout.frame_instruction) : (word)FIELD(int32_t, frame, layout.frame_lasti);
	uint64_t key = code * 0xd6e8feb86659fd93 + instruction * 0xa0761d6478bd642f + LOAD(*generation_of(code)) * 0xff51afd7ed558ccd;
	word line = recall(key);
	return likely(line) ? line : describe_line(key, code, instruction);
}

/* Returns zero at shutdown, which frees the frames of other threads, and while there are
 * sub-interpreters, when the thread's known state may not be the one that runs. */
INLINE word innermost_frame(void) {
	if (!python.is_initialized() || python.newest_interpreter() != python.main_interpreter()) return 0;
	word thread = python.this_thread();
	if (!thread) return 0;
	if (layout.thread_frame) return FIELD(word, thread, layout.thread_frame);
	return FIELD(word, FIELD(word, thread, layout.thread_cframe), layout.cframe_frame);
}

/* Returns the innermost line, and if that is a package's, the user's as its caller. Or zero. */
INLINE word current_line(void) {
	word inner = 0, frame = innermost_frame();
	for (int depth = 0, in_packages = 0; frame && depth < MAX_FRAMES; depth++, frame = FIELD(word, frame, layout.frame_previous)) {
		word line = line_of(frame), owner = line & SPARE_SITE_BITS;
		if (likely(owner == USERS)) return inner ? mt_called_from(inner, line) : line;
		if (owner == NO_LINE && !depth) return 0;
		if (owner != PACKAGES) continue;
		if (!inner) inner = line - owner;
		if (++in_packages > MAX_PACKAGE_FRAMES) break;
	}
	return inner;
}

/* Whether an address lies in mpi4py, or in libffi, through which ctypes and cffi call. */
INLINE bool is_binding(word address) {
	enum { NO = 1, YES };
	uint64_t key = mix(MEMO_BINDING, address), answer = recall(key);
	if (unlikely(!answer)) {
		const char *path = mt_find_module(address).path;
		answer = mt_memorize(key, path && (strstr(path, "/mpi4py/") || strstr(path, "/libffi")) ? YES : NO);
	}
	return answer == YES;
}

static uintptr_t python_site(unsigned func, uintptr_t site) {
	site_function *fortran = __atomic_load_n(&fortran_site, __ATOMIC_RELAXED);
	if (fortran) site = fortran(func, site);
	word line = current_line();
	return !line ? site : is_binding(site) ? line : mt_called_from(site, line);
}

#define FIND(name) dlsym(RTLD_DEFAULT, name)

/* Layouts hold for final releases that are not built for debugging. */
static const struct cpython_layout *find_layout(void) {
	const char *(*version)(void) = FIND("Py_GetVersion");
	unsigned minor;
	char after_patch;
	if (!version || sscanf(version(), "3.%u.%*u%c", &minor, &after_patch) != 2 || !strchr(" +", after_patch) || FIND("_Py_NegativeRefcount")) return NULL;
	for (size_t i = 0; i < sizeof cpython_layouts / sizeof *cpython_layouts; i++)
		if (cpython_layouts[i].minor == minor) return &cpython_layouts[i];
	return NULL;
}

static bool find_python(void) {
	python.is_initialized = FIND("Py_IsInitialized");
	if (!python.is_initialized || !python.is_initialized()) return false;
	const struct cpython_layout *known = find_layout();
	word code_type = (word)FIND("PyCode_Type");
	/* Objects begin differently in a free-threaded build. */
	if (!known || !code_type || FIELD(void *, code_type, CPYTHON_OBJECT_TYPE) != FIND("PyType_Type")) return false;
	python.this_thread = FIND("PyGILState_GetThisThreadState");
	python.newest_interpreter = FIND("PyInterpreterState_Head");
	python.main_interpreter = FIND("PyInterpreterState_Main");
	python.line_at = FIND("PyCode_Addr2Line");
	if (!python.this_thread || !python.newest_interpreter || !python.main_interpreter || !python.line_at) return false;
	layout = *known;
	void (**dealloc)(word) = (void *)(code_type + CPYTHON_TYPE_DEALLOC);
	python.free_code = *dealloc;
	PUBLISH(*dealloc, count_and_free_code);
	return true;
}

site_function **mt_watch_python(void) {
	bool found = find_python();
	if (found) mt_watch_uncaught();
	dlerror(); /* or the program would find ours */
	if (!found) return &mt.find_site;
	mt.find_site = python_site;
	return &fortran_site;
}
