/* Puts the Go runtime's threads to sleep for good, once the set-up is done. Left running, they take
 * signals from a program that waits for them, and abort one that has closed their descriptors. */
#include "preload.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__x86_64__)
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.gregs[REG_RIP])
#else
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.pc)
#endif

enum { MAX_ROUNDS = 2000, ROUND_MICROSECONDS = 100 };

static uintptr_t go_start, go_size;
static int parked;
static sem_t dismissed;

static int find_go_code(struct dl_phdr_info *object, size_t size, void *inside) {
	(void)size;
	for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
		go_start = object->dlpi_addr + p->p_vaddr;
		go_size = p->p_memsz;
		if (p->p_type == PT_LOAD && (uintptr_t)inside - go_start < go_size) return 1;
	}
	return 0;
}

/* Outside Go's own code a thread may hold a lock of the C library, and is left for the next round. */
static void park(int signal, siginfo_t *info, void *context) {
	(void)signal;
	if (info->si_code != SI_TKILL || PROGRAM_COUNTER((ucontext_t *)context) - go_start >= go_size) return;
	__atomic_add_fetch(&parked, 1, __ATOMIC_RELEASE);
	while (sem_wait(&dismissed)) continue;
	sem_post(&dismissed);
	pthread_exit(NULL);
}

/* After main has called pthread_exit, the process lasts as long as any thread. Ours don't end
 * sooner, since that loads libgcc_s, of which the program may want a copy of its own. */
static void dismiss(void *unused) {
	(void)unused;
	if (dlopen("libgcc_s.so.1", RTLD_NOW)) sem_post(&dismissed);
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

/* Go keeps SIGURG unblocked in all its threads. Returns how many there are. */
static int signal_go_threads(DIR *tasks) {
	int count = 0;
	rewinddir(tasks);
	for (struct dirent *task; (task = readdir(tasks));)
		if (is_go_thread(tasks, task->d_name) && !syscall(SYS_tgkill, getpid(), atoi(task->d_name), SIGURG)) count++;
	return count;
}

void park_go_threads(void *go_code) {
	DIR *tasks = opendir("/proc/self/task");
	if (!tasks) return;
	dl_iterate_phdr(find_go_code, go_code);
	sem_init(&dismissed, 0, 0);
	pthread_key_t at_thread_exit;
	if (!pthread_key_create(&at_thread_exit, dismiss)) pthread_setspecific(at_thread_exit, &dismissed);

	struct sigaction action = {.sa_sigaction = park, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask);
	sigaction(SIGURG, &action, NULL);
	for (int round = 0; round < MAX_ROUNDS; round++) {
		int before = __atomic_load_n(&parked, __ATOMIC_ACQUIRE); /* first, since a running thread may start another */
		if (signal_go_threads(tasks) <= before) break;
		usleep(ROUND_MICROSECONDS);
	}
	closedir(tasks);
}
