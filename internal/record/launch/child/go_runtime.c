// Every command of ours runs with a job's variables and limits, which were not meant for it.
#define _GNU_SOURCE
#include "go_runtime.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

// Goroutines have stacks of their own. By default a thread would reserve all of "ulimit -s".
#define THREAD_STACK (MIB / 2)

char **mpitrace_job_environment;
int mpitrace_job_variables;

// Go finds its environment behind argv, and the auxiliary vector behind that, so an entry can be
// replaced but not removed. The programs that we start inherit the empty values.
static void blank_go_variables(void) {
	static char *const blanks[] = {"GODEBUG=", "GOGC=", "GOMAXPROCS=", "GOMEMLIMIT=", "GOTRACEBACK="};
	size_t count = 0;
	while (environ[count])
		count++;
	if (!(mpitrace_job_environment = calloc(count + 1, sizeof *environ)))
		abort(); // as Go would in a moment
	memcpy(mpitrace_job_environment, environ, count * sizeof *environ);
	mpitrace_job_variables = count;
	for (char **entry = environ; *entry; entry++)
		for (size_t i = 0; i < sizeof blanks / sizeof *blanks; i++)
			if (strncmp(*entry, blanks[i], strlen(blanks[i])) == 0)
				*entry = blanks[i];
}

static bool below(int resource, rlim_t needed) {
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 && limit.rlim_cur < needed;
}

// Go reserves 1.2 GiB for sparse tables, and later maps the few pages of them that it uses. The
// reservation counts against "ulimit -v", so under such a limit Go gets addresses that are merely
// unused. They lie further from the kernel's own choices than the limit lets those spread.
#define TIGHT_ADDRESS_SPACE (16 * GIB)
#define UNRESERVED_DISTANCE (4 * TIGHT_ADDRESS_SPACE)
#define UNRESERVED_SIZE (2 * GIB)
static uintptr_t unreserved_start;
static _Atomic size_t unreserved_used;

void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);

// The linker sends Go's calls of mmap here.
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
	if (unreserved_start && protection == PROT_NONE && flags == (MAP_ANONYMOUS | MAP_PRIVATE)) {
		uintptr_t wanted = (uintptr_t)address;
		if (!address && size >= MIB) {
			size_t end = unreserved_used += size;
			if (end <= UNRESERVED_SIZE)
				return (void *)(unreserved_start + end - size);
		} else if (wanted + size > unreserved_start && wanted < unreserved_start + UNRESERVED_SIZE) {
			errno = ENOMEM; // Go tries another place for its heap
			return MAP_FAILED;
		}
	}
	return __real_mmap(address, size, protection, flags, fd, offset);
}

static void spare_address_space(void) {
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
	mallopt(M_ARENA_MAX, 1); // each further arena reserves 64 MiB

	if (!below(RLIMIT_AS, TIGHT_ADDRESS_SPACE))
		return;
	void *chosen = __real_mmap(NULL, 1, PROT_NONE, MAP_ANONYMOUS | MAP_PRIVATE, -1, 0);
	if (chosen == MAP_FAILED)
		return;
	munmap(chosen, 1);
	if ((uintptr_t)chosen > 2 * UNRESERVED_DISTANCE)
		unreserved_start = (uintptr_t)chosen - UNRESERVED_DISTANCE;
}

void prepare_go_runtime(void) {
	blank_go_variables();
	spare_address_space();
}

const char *limit_too_tight_for_go(void) {
	if (below(RLIMIT_AS, 256 * MIB))
		return "the address-space limit (ulimit -v) is below 256 MiB";
	if (below(RLIMIT_DATA, 128 * MIB))
		return "the data limit (ulimit -d) is below 128 MiB";
	if (below(RLIMIT_NOFILE, 20))
		return "the limit on open files (ulimit -n) is below 20";
	return NULL;
}
