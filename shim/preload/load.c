/* Loads the shim. The Go runtime ends the process when it lacks memory, threads or descriptors,
 * so those are checked first. It also takes signals and raises a limit, which is undone after. */
#include "preload.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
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

static int silenced;

static void block_signals_for_good(int signal, siginfo_t *info, void *context) {
	(void)signal;
	if (info->si_code != SI_TKILL) return;
	memset(&((ucontext_t *)context)->uc_sigmask, 0xff, NSIG / 8);
	/* glibc needs every thread to answer its own two signals, as in setuid. */
	((unsigned char *)&((ucontext_t *)context)->uc_sigmask)[3] &= 0x7f;
	((unsigned char *)&((ucontext_t *)context)->uc_sigmask)[4] &= 0xfe;
	__atomic_add_fetch(&silenced, 1, __ATOMIC_RELEASE);
}

static bool is_go_thread(DIR *tasks, const char *tid) {
	char path[NAME_MAX + 8], name[sizeof SHIM_THREAD_NAME];
	snprintf(path, sizeof path, "%s/comm", tid);
	int fd = openat(dirfd(tasks), path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) return false;
	bool is_go = read(fd, name, sizeof name) == sizeof name && !memcmp(name, SHIM_THREAD_NAME "\n", sizeof name);
	close(fd);
	return is_go;
}

/* Go's threads unblock SIGCHLD, SIGPROF and SIGURG, and would take them from a program that waits
 * for them. A thread's mask can be changed only from within, so each is sent a signal to do it. */
static void silence_go_threads(void) {
	DIR *tasks = opendir("/proc/self/task");
	if (!tasks) return;
	sigaction(SIGURG, &(struct sigaction){.sa_sigaction = block_signals_for_good, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART}, NULL);
	int asked = 0;
	for (struct dirent *task; (task = readdir(tasks));)
		if (is_go_thread(tasks, task->d_name) && !syscall(SYS_tgkill, getpid(), atoi(task->d_name), SIGURG)) asked++;
	closedir(tasks);
	for (int waits = 0; waits < 500 && __atomic_load_n(&silenced, __ATOMIC_ACQUIRE) < asked; waits++) usleep(100);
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

static void restore(struct process_state *saved) {
	prctl(PR_SET_NAME, saved->name);
	silence_go_threads();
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

static const struct shim *open_shim(const struct preload *preload, const char **why) {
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
	if (!attach) {
		*why = dlerror();
		return NULL;
	}
	return attach(preload, why);
}

const struct shim *load_shim(const struct preload *preload) {
	static struct process_state saved;
	const struct shim *shim = NULL;
	prepare_for_go(&saved);
	const char *why = shortage();
	if (!why) shim = open_shim(preload, &why);
	restore(&saved);
	if (!shim) {
		char host[HOST_NAME_MAX + 1] = "";
		gethostname(host, HOST_NAME_MAX);
		dprintf(STDERR_FILENO, "mpitrace: warning: %s (pid %d on %s) runs untraced: %s\n", program_invocation_short_name, getpid(), host, why);
	}
	return shim;
}
