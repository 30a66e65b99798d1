/* Decides, at an entry point's first use, where it leads. */
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ORDINARY, STARTS_MPI, ONLY_EARLY }; /* the last is wrapped only to catch it before MPI_Init */

/* Names are held in place: pointers to them would be relocated in every process that loads us. */
static const struct {
	char name[55];
	uint8_t sort;
} entries[] = {
#define ENTRY(index, name, sort) [index] = {#name, sort},
#define OPTIONAL_ENTRY ENTRY
#define FORTRAN_ENTRY(index, name, func) [index] = {#name, ORDINARY},
#include "entries.h"
};

#define USED_BY_STUBS __attribute__((visibility("hidden"), used))

USED_BY_STUBS void *targets[ENTRIES];
USED_BY_STUBS __attribute__((tls_model("initial-exec"))) __thread struct {
	uintptr_t site, func;
} fortran_caller;

static void *next[ENTRIES];
static const struct shim *shim;
static bool decided, uses_fortran;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

bool is_own_address(const void *address) {
	extern const char __ehdr_start[] __attribute__((visibility("hidden"))), __etext[] __attribute__((visibility("hidden")));
	return (const char *)address >= __ehdr_start && (const char *)address < __etext;
}

struct nth_object {
	int skip;
	char path[4096];
};

static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *data) {
	(void)size;
	struct nth_object *object = data;
	if (object->skip-- > 0) return 0;
	snprintf(object->path, sizeof object->path, "%s", info->dlpi_name);
	return 1;
}

static void *find_in(void *handle, const char *name) {
	void *found = dlsym(handle, name);
	if (!found) dlerror();
	return is_own_address(found) ? NULL : found;
}

/* Python and Julia open the MPI library with RTLD_LOCAL, out of RTLD_NEXT's sight. */
static void *find_in_local_objects(const char *name) {
	static void *last_match;
	void *handle = __atomic_load_n(&last_match, __ATOMIC_ACQUIRE);
	void *found = handle ? find_in(handle, name) : NULL;
	struct nth_object object;
	for (int n = 1; !found && (object.skip = n, dl_iterate_phdr(copy_nth_path, &object)); n++) {
		if (!object.path[0] || !(handle = dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD))) continue;
		if ((found = find_in(handle, name)))
			__atomic_store_n(&last_match, handle, __ATOMIC_RELEASE);
		else
			dlclose(handle);
	}
	return found;
}

void *find_next(const char *name) {
	void *found = find_in(RTLD_NEXT, name);
	return found ? found : find_in_local_objects(name);
}

static uintptr_t take_fortran_site(unsigned func, uintptr_t fallback) {
	if (fortran_caller.func != func) return fallback;
	fortran_caller.func = 0;
	return fortran_caller.site;
}

static void decide(void) {
	static const struct preload preload = {
		.entries = C_ENTRIES, .next = next, .find = find_next, .offer_tracer = offer_tracer, .watch_signals = watch_signals};
	decided = true;
	hide_missing_functions();
	if (may_record()) shim = load_shim(&preload);
}

/* Whether a call comes before MPI has started, which ends the job and so needs the shim now. MPI may
 * have been started in a way that we don't see, so the library is asked. */
static bool comes_too_early(unsigned entry) {
	static bool started_unseen;
	if (started_unseen || entry >= C_ENTRIES || strstr(entries[entry].name, "MPI_Abort")) return false;
	int started = 1, (*initialized)(int *) = may_record() ? (int (*)(int *))find_next("PMPI_Initialized") : NULL;
	started_unseen = !initialized || initialized(&started) || started;
	return !started_unseen;
}

USED_BY_STUBS void *resolve(unsigned entry) {
	int saved_errno = errno;
	void *target = __atomic_load_n(&next[entry], __ATOMIC_ACQUIRE);
	if (!target && !(target = find_next(entries[entry].name))) {
		/* The dynamic linker would have ended the program in the same way. */
		dprintf(STDERR_FILENO, "%s: symbol lookup error: undefined symbol: %s\n", program_invocation_name, entries[entry].name);
		_exit(127);
	}
	pthread_mutex_lock(&lock);
	if (!next[entry]) __atomic_store_n(&next[entry], target, __ATOMIC_RELEASE);
	bool first = !decided && (entries[entry].sort == STARTS_MPI || comes_too_early(entry));
	if (first) decide();
	uses_fortran |= entry >= C_ENTRIES;
	if (shim && uses_fortran) __atomic_store_n(shim->fortran_site, take_fortran_site, __ATOMIC_RELAXED);
	if (shim && entry < C_ENTRIES && entries[entry].sort != ONLY_EARLY) target = shim->wrappers[entry];
	if (decided) __atomic_store_n(&targets[entry], target, __ATOMIC_RELEASE);
	if (shim && first) target = shim->wrappers[entry];
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
	return target;
}
