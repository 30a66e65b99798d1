/* Notices that the MPI library is about to end the job for an error. The launcher then kills every
 * rank alike, so only the rank itself can tell. No error handler of ours is installed, which the
 * program could see, and nothing here runs in a call that succeeds. */
#define _GNU_SOURCE
#include "fatal.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dying.h"
#include "imports.h"

static void *(*find)(const char *name);

/* The limit on open files if the rank has reached it, or zero. A call that fails gives back the few
 * descriptors that it got. The lowest free one is always taken, so the search starts at the top. */
static uint32_t exhausted_file_limit(void) {
	enum { GIVEN_BACK = 4 };
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur > INT32_MAX) return 0;
	int unused = 0;
	for (int fd = limit.rlim_cur - 1; fd >= 0 && unused <= GIVEN_BACK; fd--) unused += fcntl(fd, F_GETFD) < 0;
	return unused <= GIVEN_BACK ? limit.rlim_cur : 0;
}

/* Returns false if the end of the rank has a cause already. */
static bool publish(const char *message) {
	static bool taken;
	if (mt.forked || LOAD(mt.header->aborted) || __atomic_exchange_n(&taken, true, __ATOMIC_SEQ_CST)) return false;
	struct mt_fatal_error *error = &mt.header->fatal_error;
	memcpy(error->message, message, strnlen(message, sizeof error->message - 1));
	error->file_limit = exhausted_file_limit();
	PUBLISH(error->tid, syscall(SYS_gettid));
	return true;
}

static void await_agent(void) {
	int saved_errno = errno;
	mt_await_flush_with_stack();
	errno = saved_errno;
}

/* The MPICH family exports nothing of its fatal path, but prints the error just before the end. So
 * what the library itself writes to stderr is looked at. */

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static bool is_last_message(const char *text) {
	return (strstr(text, "Abort(") && (strstr(text, "Fatal error in ") || strstr(text, "Internal error"))) ||
	       starts_with(text, "Fatal error in ") || starts_with(text, "Assertion failed in file ") ||
	       starts_with(text, "Attempting to use an MPI routine ");
}

static bool notice_text(FILE *stream, const char *text) {
	int saved_errno = errno;
	bool last = stream == stderr && is_last_message(text) && publish(text);
	errno = saved_errno;
	return last;
}

static bool notice_format(FILE *stream, const char *format, va_list values) {
	if (stream != stderr) return false;
	char text[MT_FATAL_MESSAGE_SIZE];
	int saved_errno = errno;
	va_list copy;
	va_copy(copy, values);
	int length = vsnprintf(text, sizeof text, format, copy);
	va_end(copy);
	errno = saved_errno;
	return length > 0 && notice_text(stream, text);
}

/* The message is out before the rank waits, since another rank may end the job meanwhile. */
static int watched_fputs(const char *text, FILE *stream) {
	bool last = notice_text(stream, text);
	int result = fputs(text, stream);
	if (last) await_agent();
	return result;
}

int __vfprintf_chk(FILE *stream, int fortified, const char *format, va_list values);

static int watched_vfprintf_chk(FILE *stream, int fortified, const char *format, va_list values) {
	bool last = notice_format(stream, format, values);
	int result = __vfprintf_chk(stream, fortified, format, values);
	if (last) await_agent();
	return result;
}

static int watched_vfprintf(FILE *stream, const char *format, va_list values) { return watched_vfprintf_chk(stream, 0, format, values); }

static int watched_fprintf_chk(FILE *stream, int fortified, const char *format, ...) {
	va_list values;
	va_start(values, format);
	int result = watched_vfprintf_chk(stream, fortified, format, values);
	va_end(values);
	return result;
}

static int watched_fprintf(FILE *stream, const char *format, ...) {
	va_list values;
	va_start(values, format);
	int result = watched_vfprintf(stream, format, values);
	va_end(values);
	return result;
}

void mt_watch_fatal_errors(const struct preload *preload) {
	static const struct import printers[] = {
		{"fputs", watched_fputs},       {"fprintf", watched_fprintf},           {"__fprintf_chk", watched_fprintf_chk},
		{"vfprintf", watched_vfprintf}, {"__vfprintf_chk", watched_vfprintf_chk},
	};
	find = preload->find;
	if (mt_abi.family != OPEN_MPI) mt_replace_imports((word)mt_queries.Comm_rank, printers, sizeof printers / sizeof *printers);
}

/* Open MPI has its launcher print the error. Its predefined error handlers are objects that point to
 * a function for each kind of handle. Those pointers are replaced, and the handles stay as they are. */

typedef void handler_function(void *handle, int *code, ...);

static void notice_handler(const int *code, const char *call) {
	enum { PREDEFINED_CODES = 54, MAX_ERROR_STRING = 256 }; /* to ask about an unknown code is an error too */
	char reason[MAX_ERROR_STRING] = "", text[MT_FATAL_MESSAGE_SIZE];
	int length;
	if (!code) return;
	if (*code <= 0 || *code >= PREDEFINED_CODES || LOAD(mt.header->finalized) || !mt_queries.Error_string || QUERY(Error_string, *code, reason, &length))
		snprintf(reason, sizeof reason, "error code %d", *code);
	snprintf(text, sizeof text, "%s: %s", call ? call : "MPI", reason);
	if (publish(text)) await_agent();
}

#define HANDLERS(X, name) X(name, comm) X(name, win) X(name, file) X(name, instance)
#define FATAL_HANDLERS(X) HANDLERS(X, are_fatal) HANDLERS(X, abort)

/* The library passes the name of the failed call, and a null pointer. */
#define DEFINE(name, kind)                                                   \
	static handler_function *next_##name##_##kind;                       \
	static void watched_##name##_##kind(void *handle, int *code, ...) { \
		va_list rest;                                                \
		va_start(rest, code);                                        \
		const char *call = va_arg(rest, const char *);               \
		va_end(rest);                                                \
		notice_handler(code, call);                                  \
		next_##name##_##kind(handle, code, call, NULL);              \
	}
FATAL_HANDLERS(DEFINE)

/* The layout of the object differs between releases, so the pointer is found by its value. */
static void replace_handler(const char *object_name, const char *function_name, handler_function **next, handler_function *watched) {
	handler_function **object = dlsym(RTLD_DEFAULT, object_name); /* the program may hold its own copy */
	const ElfW(Sym) *symbol = NULL;
	Dl_info module;
	if (!object) dlerror(), object = find(object_name);
	if (!object || !(*next = find(function_name)) || !dladdr1(object, &module, (void **)&symbol, RTLD_DL_SYMENT) || !symbol) return;
	for (size_t i = 0; i < symbol->st_size / sizeof *object; i++)
		if (object[i] == *next) PUBLISH(object[i], watched);
}

void mt_watch_fatal_handlers(void) {
	if (mt_abi.family != OPEN_MPI) return;
#define REPLACE(name, kind) \
	replace_handler("ompi_mpi_errors_" #name, "ompi_mpi_errors_" #name "_" #kind "_handler", &next_##name##_##kind, watched_##name##_##kind);
	FATAL_HANDLERS(REPLACE)
}

void mt_note_tag_limit(void) {
	int *limit = NULL, found = 0;
	if (mt_queries.Comm_get_attr && !QUERY(Comm_get_attr, mt_abi.comm_world, mt_abi.tag_ub, &limit, &found) && found)
		PUBLISH(mt.header->fatal_error.tag_limit, *limit);
}
