/* The last rank ends in the way that the first argument names, on the line that is marked with it. */
#define _GNU_SOURCE
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nothing;
static volatile int zero, faults;
static volatile char *page;
static sigjmp_buf safe_place;
static pthread_barrier_t together;

static int descend(int depth) { volatile char room[4096] = {1}; return depth < 0 ? 0 : descend(depth + 1) + room[depth % 2]; } // overflow

static void *fault_together(void *unused) {
	pthread_barrier_wait(&together);
	*nothing = 1; // threads
	return unused;
}

static void give_up(int number) { MPI_Abort(MPI_COMM_WORLD, number); }
static void jump_out(int number) { siglongjmp(safe_place, number); }
static void say_so(int number) { faults += write(1, "handled\n", 8) + number; }

static void unprotect(int number, siginfo_t *info, void *context) {
	(void)context;
	faults++;
	if (info->si_addr == page) {
		mprotect((void *)page, 1, PROT_WRITE);
	} else {
		signal(number, SIG_DFL);
	}
}

static void survive_faults(void) {
	struct sigaction action = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, seen;
	signal(SIGSEGV, jump_out);
	if (!sigsetjmp(safe_place, 1)) *nothing = 1;
	sigaction(SIGSEGV, &action, &seen);
	assert(seen.sa_handler == jump_out);
	page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < 1000; i++) {
		mprotect((void *)page, 1, PROT_NONE);
		*page = 1;
	}
	printf("survived %d faults\n", faults);
	fflush(stdout);
}

static void crash_in_child(void) {
	int status;
	signal(SIGSEGV, SIG_DFL);
	if (!fork()) *nothing = 1;
	wait(&status);
	printf("the child's signal was %d\n", WTERMSIG(status));
}

static char *map_file(const char *path, off_t size) {
	FILE *file = fopen(path, "w+");
	if (!file || ftruncate(fileno(file), size)) exit(99);
	return mmap(NULL, 1 << 20, PROT_WRITE, MAP_SHARED, fileno(file), 0);
}

static void *fault_alone(void *tid) {
	*(volatile pid_t *)tid = gettid();
	*nothing = 1;
	return NULL;
}

/* Untraced, the thread never sleeps, and its fault is the end. */
static void exit_during_fault(void) {
	static volatile pid_t tid;
	char path[64], state = 0;
	pthread_t thread;
	MPI_Finalize();
	signal(SIGSEGV, SIG_DFL);
	pthread_create(&thread, NULL, fault_alone, (void *)&tid);
	while (!tid) sched_yield();
	snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
	while (state != 'S') {
		FILE *file = fopen(path, "r");
		if (!file) continue;
		if (fscanf(file, "%*d (%*[^)]) %c", &state) != 1) state = 0;
		fclose(file);
	}
	exit(0);
}

#define IS(name) (!strcmp(how, name))

static void end(const char *how, const char *path) {
	if (IS("null")) zero = nothing[2]; // null
	if (IS("call")) ((void (*)(void))nothing)(); // call
	if (IS("constant")) *(volatile char *)"text" = 0; // constant
	if (IS("division")) zero = 7 / zero; // division
	if (IS("trap")) __builtin_trap(); // trap
	if (IS("short")) map_file("short", 10)[8192] = 1; // short
	if (IS("full")) memset(map_file(path, 1 << 20), 1, 1 << 20); // full
	if (IS("assert")) assert(zero); // assert
	if (IS("exit")) exit(3); // exit
	if (IS("abort")) MPI_Abort(MPI_COMM_WORLD, 4); // abort
	if (IS("handler")) signal(SIGSEGV, give_up), *nothing = 1; // handler
	if (IS("once")) sysv_signal(SIGSEGV, say_so), *nothing = 1; // once
	if (IS("survive")) survive_faults(), crash_in_child();
	if (IS("survive-exit")) survive_faults(), exit(5); // survive-exit
	if (IS("survive-crash")) survive_faults(), nothing[4] = 1; // survive-crash
	if (IS("overflow")) setrlimit(RLIMIT_STACK, &(struct rlimit){2 << 20, 2 << 20}), descend(0);
	if (IS("overtaken")) exit_during_fault();
	if (IS("threads")) {
		pthread_t thread;
		pthread_barrier_init(&together, NULL, 4);
		for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, fault_together, NULL);
		pthread_join(thread, NULL);
	}
}

int main(int argc, char **argv) {
	int rank, size;
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1) end(argv[1], argv[2]);
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
