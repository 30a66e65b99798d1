/* Plays the tricks that its arguments name, each as PHASE:TRICK, and prints what comes of them.
 * The phases are "before" MPI_Init, "during" MPI and "after" MPI_Finalize. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static long count_entries(const char *folder) {
	long count = 0;
	DIR *entries = opendir(folder);
	while (entries && readdir(entries)) count++;
	if (entries) closedir(entries);
	return count;
}

static long can_allocate(size_t size) {
	void *volatile memory = malloc(size);
	long got = memory != NULL;
	free(memory);
	return got;
}

static long allocate_3_gb(void) { return can_allocate(3000000000); }

static long limit_addresses(void) {
	struct rlimit limit;
	getrlimit(RLIMIT_AS, &limit);
	limit.rlim_cur = limit.rlim_max = limit.rlim_cur < 1 << 30 ? limit.rlim_cur : 1 << 30;
	return setrlimit(RLIMIT_AS, &limit) ? -1 : can_allocate(200 << 20);
}

static long become_subreaper(void) { return prctl(PR_SET_CHILD_SUBREAPER, 1); }

static long wait_for_all(void) {
	long children = 0;
	if (fork() == 0) _exit(0);
	while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR) children |= 1;
	return children;
}

static long ignore_children(void) { return signal(SIGCHLD, SIG_IGN) == SIG_DFL; }
static long run_shell(void) { return system("exit 5"); }
static long enter_user_namespace(void) { return unshare(CLONE_NEWUSER) ? errno : 0; }
static long count_threads(void) { return count_entries("/proc/self/task"); }
static long change_folder(void) { return chdir("/"); }
static long clear_environment(void) { return clearenv(); }
static long close_stdin(void) { return close(0); }
static long read_stdin_flags(void) { return fcntl(0, F_GETFD); }
static long shut_out_tracers(void) { return prctl(PR_SET_DUMPABLE, 0); }
static long mask_all_modes(void) { return umask(0777); }

static long close_descriptors(void) {
	for (int fd = 3; fd < 256; fd++) close(fd);
	return open("/dev/null", O_RDONLY);
}

static void *pass_gate(void *gate) {
	pthread_mutex_lock(gate);
	pthread_mutex_unlock(gate);
	return NULL;
}

static long start_threads(void) {
	enum { WANTED = 3 };
	pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
	pthread_t threads[WANTED];
	pthread_attr_t small;
	long started = 0;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 20);
	pthread_mutex_lock(&gate);
	while (started < WANTED && !pthread_create(&threads[started], &small, pass_gate, &gate)) started++;
	pthread_mutex_unlock(&gate);
	for (long i = 0; i < started; i++) pthread_join(threads[i], NULL);
	return started;
}

static void on_timer(int number) { (void)number; }

/* Its signals cut system calls short. */
static long start_timer(void) {
	sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
	return setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}

/* One bit for each signal that is ignored or blocked, or that has a handler and is not a fault. */
static long describe_signals(void) {
	unsigned long bits = 0;
	sigset_t blocked;
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (int number = 1; number < 64; number++) {
		struct sigaction action = {0};
		sigaction(number, NULL, &action);
		bits |= (unsigned long)(action.sa_handler != SIG_DFL || sigismember(&blocked, number) == 1) << (number - 1);
	}
	return bits;
}

static long describe_limits(void) {
	unsigned long hash = 0;
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;
		getrlimit(resource, &limit);
		hash = (hash * 31 + limit.rlim_cur) * 31 + limit.rlim_max;
	}
	return hash;
}

static long describe_variables(void) {
	unsigned long hash = 0;
	for (char **variable = environ; variable && *variable; variable++) {
		unsigned long one = 0;
		if (strncmp(*variable, "GO", 2) && strncmp(*variable, "MALLOC_", 7) && strncmp(*variable, "ODD", 3)) continue;
		for (const char *c = *variable; *c; c++) one = one * 31 + *c;
		hash += one;
	}
	return hash;
}

static long exit_with_3(void) { exit(3); }
static long exit_at_once(void) { _exit(0); }
static long end_main_thread(void) { pthread_exit(NULL); }

static long become_other_program(void) {
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL); /* it would outlive its handler */
	return execl("/bin/echo", "echo", "became echo", NULL);
}

#define TRICK(name) {#name, name}
static const struct {
	const char *name;
	long (*play)(void);
} tricks[] = {
	TRICK(allocate_3_gb), TRICK(limit_addresses), TRICK(become_subreaper), TRICK(wait_for_all), TRICK(ignore_children),
	TRICK(run_shell), TRICK(enter_user_namespace), TRICK(count_threads), TRICK(change_folder), TRICK(clear_environment),
	TRICK(close_stdin), TRICK(read_stdin_flags), TRICK(shut_out_tracers), TRICK(mask_all_modes), TRICK(close_descriptors),
	TRICK(start_threads), TRICK(start_timer), TRICK(describe_signals), TRICK(describe_limits), TRICK(describe_variables),
	TRICK(exit_with_3), TRICK(exit_at_once), TRICK(end_main_thread), TRICK(become_other_program),
};

static void play(const char *phase, char **wanted) {
	for (; *wanted; wanted++)
		for (size_t i = 0; i < sizeof tricks / sizeof *tricks; i++)
			if (!strncmp(*wanted, phase, strlen(phase)) && !strcmp(*wanted + strlen(phase), tricks[i].name))
				printf("%s %ld\n", *wanted, tricks[i].play());
}

int main(int argc, char **argv) {
	int rank, sum;
	setvbuf(stdout, NULL, _IOLBF, 0);
	play("before:", argv);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	play("during:", argv);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	printf("finalized with %d\n", sum);
	play("after:", argv);
	return 0;
}
