/* What a process does once, before MPI starts, to be recorded. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent.h"
#include "dying.h"
#include "fatal.h"
#include "lifecycle.h"
#include "memory.h"
#include "python.h"
#include "thread.h"

extern void *const mt_wrappers[];
extern const int mt_entries;

/* Whether the CPU's counter runs evenly and alike on all cores. The kernel withdraws it as a clock
 * source when it finds otherwise. */
static bool counter_is_steady(void) {
#if defined(__x86_64__)
	char sources[256];
	return mt_read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource", sources, sizeof sources) && strstr(sources, "tsc ");
#else
	return true;
#endif
}

static size_t environment_size(size_t longest) {
	size_t size = 0;
	for (char **variable = environ; *variable; variable++)
		if (strlen(*variable) <= longest) size += strlen(*variable) + 1;
	return size;
}

/* Writes the facts that shm.Hello describes. The environment is the present one, with what the
 * program has set. Where it does not fit, its longest entries are left out: search paths and
 * shell functions. */
static void write_hello(char *at, const char *version) {
	const char *end = (at + MT_NOTES_AT - MT_HELLO_AT) - 1;
	char program[PATH_MAX] = "";
	Dl_info library = {.dli_fname = ""};
	if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) program[0] = 0; /* call sites merely stay unnamed */
	dladdr((void *)mt_queries.Comm_rank, &library);
	at += sprintf(at, "%d", getpid()) + 1;
	const char *facts[] = {program, mt_abi.name, library.dli_fname, version};
	for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) at = stpcpy(at, facts[i]) + 1;

	size_t longest = end - at;
	while (environment_size(longest) > (size_t)(end - at)) longest = longest * 3 / 4;
	for (char **variable = environ; *variable; variable++)
		if (**variable && strlen(*variable) <= longest) at = stpcpy(at, *variable) + 1;
}

static const char *set_up(const struct preload *preload) {
	static char version[VERSION_TEXT_SIZE];
	if (preload->entries != mt_entries) return "mpitrace's two libraries come from different releases";
	if (!mt_detect_abi(preload->find, version)) return "its MPI library is unknown to mpitrace";
	const char *failure = mt_descriptor_shortage();
	if (failure || (failure = mt_configure_agent(preload)) || (failure = mt_make_memory(counter_is_steady()))) return failure;
	mt.header->checking = mt.checking = mt_wants_checks();
	write_hello((char *)mt.header + MT_HELLO_AT, version);
	if ((failure = mt_connect_agent())) mt_free_memory();
	return failure;
}

static uintptr_t same_site(unsigned func, uintptr_t site) {
	(void)func;
	return site;
}

__attribute__((visibility("default"))) const struct shim *mpitrace_attach(const struct preload *preload, const char **why) {
	static struct shim shim = {.wrappers = mt_wrappers};
	if ((*why = set_up(preload))) return NULL;
	mt.next = preload->next;
	mt_watch_fatal_errors(preload);
	mt_watch_threads();
	mt_watch_process();
	mt_watch_signals(preload);
	if (mt.checking) mt.find_site = same_site; /* the branch that leads frequent calls to the checks */
	shim.fortran_site = mt_watch_python();
	return &shim;
}
