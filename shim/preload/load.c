/* Loads the shim. The Go runtime ends the process when it lacks memory, threads or descriptors,
 * so those are checked first. It also takes signals and raises a limit, which is undone after. */
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Go reserves about 1.5 GiB of addresses; the rest is left for the program to grow into. */
#define ADDRESS_SPACE_NEEDED (3584ULL << 20)
#define DATA_NEEDED (512ULL << 20)
enum { DESCRIPTORS_NEEDED = 48, THREADS_NEEDED = 12, GO_STACK_SIZE = 1 << 20 };

static bool has_room(int resource, rlim_t needed) {
	struct rlimit limit;
	return !getrlimit(resource, &limit) && limit.rlim_cur >= needed;
}

static void *do_nothing(void *gate) {
	pthread_mutex_lock(gate);
	pthread_mutex_unlock(gate);
	return NULL;
}

static bool can_start_threads(void) {
	pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
	pthread_t threads[THREADS_NEEDED];
	int started = 0;
	pthread_mutex_lock(&gate);
	while (started < THREADS_NEEDED && !pthread_create(&threads[started], NULL, do_nothing, &gate)) started++;
	pthread_mutex_unlock(&gate);
	for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
	return started == THREADS_NEEDED;
}

static const char *shortage(void) {
	unsigned long long mapped = 0, data = 0, page = getpagesize();
	FILE *statm = fopen("/proc/self/statm", "re");
	if (!statm) return "/proc can't be read";
	int first_free = fileno(statm), fields = fscanf(statm, "%llu %*u %*u %*u %*u %llu", &mapped, &data);
	fclose(statm);
	if (fields != 2) return "/proc can't be read";
	if (!has_room(RLIMIT_AS, mapped * page + ADDRESS_SPACE_NEEDED)) return "its address-space limit (ulimit -v) leaves less than 3.5 GiB";
	if (!has_room(RLIMIT_DATA, data * page + DATA_NEEDED)) return "its data limit (ulimit -d) leaves less than 512 MiB";
	if (!has_room(RLIMIT_NOFILE, first_free + DESCRIPTORS_NEEDED)) return "its limit on open files (ulimit -n) is too low";
	if (!can_start_threads()) return "it can start too few threads (ulimit -u)";
	return NULL;
}

/* What Go changes, or inherits from the thread that loads it. */
struct process_state {
	struct sigaction actions[NSIG];
	sigset_t mask;
	struct rlimit files;
	pthread_attr_t thread_defaults;
	char name[16];
};

static void prepare_for_go(struct process_state *saved) {
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved->mask);
	for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &saved->actions[signal]);
	getrlimit(RLIMIT_NOFILE, &saved->files);
	prctl(PR_GET_NAME, saved->name);
	prctl(PR_SET_NAME, SHIM_THREAD_NAME);

	/* Threads take their stack size from ulimit -s, which Fortran users set to gigabytes. glibc
	 * refuses a size too small for the program's thread-local data; the usual one then stays. */
	pthread_attr_t small;
	pthread_t trial;
	pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
	pthread_getattr_default_np(&saved->thread_defaults);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, GO_STACK_SIZE / 2);
	if (!pthread_create(&trial, &small, do_nothing, &gate) && !pthread_join(trial, NULL)) {
		pthread_attr_setstacksize(&small, GO_STACK_SIZE);
		pthread_setattr_default_np(&small);
	}
	pthread_attr_destroy(&small);
}

static void restore(struct process_state *saved, void *go_code) {
	prctl(PR_SET_NAME, saved->name);
	if (go_code) park_go_threads(go_code);
	pthread_setattr_default_np(&saved->thread_defaults);
	pthread_attr_destroy(&saved->thread_defaults);
	setrlimit(RLIMIT_NOFILE, &saved->files);
	for (int signal = 1; signal < NSIG; signal++) {
		/* Setting an action can discard a pending signal, so only changed ones are set. */
		struct sigaction now;
		const struct sigaction *before = &saved->actions[signal];
		if (!sigaction(signal, NULL, &now) && (now.sa_handler != before->sa_handler || now.sa_flags != before->sa_flags))
			sigaction(signal, before, NULL);
	}
	pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
}

static attach_function *open_shim(const char **why) {
	static const char shim_name[] = "libmpitrace-shim.so";
	static char path[PATH_MAX + sizeof shim_name];
	Dl_info self;
	if (!dladdr(shim_name, &self) || !realpath(self.dli_fname, path)) {
		*why = "the folder of mpitrace's libraries can't be found";
		return NULL;
	}
	strcpy(strrchr(path, '/') + 1, shim_name);
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	attach_function *attach = library ? (attach_function *)dlsym(library, "mpitrace_attach") : NULL;
	if (!attach) *why = dlerror();
	return attach;
}

const struct shim *load_shim(const struct preload *preload) {
	static struct process_state saved;
	prepare_for_go(&saved);
	const char *why = shortage();
	attach_function *attach = why ? NULL : open_shim(&why);
	const struct shim *shim = attach ? attach(preload, &why) : NULL;
	restore(&saved, (void *)attach);
	if (!shim) {
		char host[HOST_NAME_MAX + 1] = "";
		gethostname(host, HOST_NAME_MAX);
		dprintf(STDERR_FILENO, "mpitrace: warning: %s (pid %d on %s) runs untraced: %s\n", program_invocation_short_name, getpid(), host, why);
	}
	return shim;
}
