// Spends known amounts of CPU time in known functions, however loaded the machine is.
// Its argument is the name of a scenario. Compile it with -fopenmp.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static double seconds(clockid_t clock) {
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec + 1e-9 * now.tv_nsec;
}

static double cpu_time(void) { return seconds(CLOCK_THREAD_CPUTIME_ID); }

static inline __attribute__((always_inline)) void burn(double span) {
	for (double end = cpu_time() + span; cpu_time() < end;)
		for (volatile int i = 0; i < 200000; i++) {}
}

APART static void heavy(void) { burn(0.09); }
APART static void light(void) { burn(0.01); }
APART static void share_of_thread(void) { burn(1); }

APART static void large_frame(void) {
	volatile char array[1 << 20];
	array[0] = 0;
	burn(0.3 + array[0]);
}

APART static void reduce(void) {
	static double in[1 << 14], out[1 << 14];
	for (double end = cpu_time() + 0.3; cpu_time() < end;)
		for (int i = 0; i < 100; i++) MPI_Allreduce(in, out, 1 << 14, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
}

static void need(int ok, const char *what) {
	if (ok) return;
	perror(what);
	exit(1);
}

// Locks all that the limit allows, then gives most of it to io_uring and samples itself, as PAPI would.
static void lock_memory(void) {
	struct rlimit limit;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	struct iovec buffer = {mmap(NULL, limit.rlim_cur, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), limit.rlim_cur / 4 * 3};
	madvise(buffer.iov_base, limit.rlim_cur, MADV_NOHUGEPAGE); // io_uring counts a huge page in full
	need(mlock(buffer.iov_base, limit.rlim_cur) == 0, "mlock");

	struct io_uring_params parameters = {0};
	int ring = syscall(SYS_io_uring_setup, 4, &parameters);
	need(ring >= 0 || errno == ENOSYS || errno == EPERM, "io_uring_setup");
	need(ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0, "io_uring_register");

	struct perf_event_attr clock = {
	    .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_TASK_CLOCK, .sample_period = 1000000, .exclude_kernel = 1};
	int event = syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
	need(event >= 0, "perf_event_open");
	volatile struct perf_event_mmap_page *samples = mmap(NULL, 9 * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
	need(samples != MAP_FAILED, "mmap of a perf event");
	heavy();
	need(samples->data_head > 0, "no sample of its own");
}

// Returns an io_uring that is mapped as liburing would map it, or -1.
static int open_ring(void) {
	struct io_uring_params parameters = {0};
	int ring = syscall(SYS_io_uring_setup, 4, &parameters);
	need(ring < 0 || mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, ring, IORING_OFF_SQ_RING) != MAP_FAILED, "mmap of an io_uring");
	return ring;
}

// Gives it all the locked memory but some room for the ring itself.
static void fill_ring(int ring) {
	struct rlimit limit;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	struct iovec buffer = {mmap(NULL, limit.rlim_cur, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), limit.rlim_cur - 16 * getpagesize()};
	madvise(buffer.iov_base, limit.rlim_cur, MADV_NOHUGEPAGE);
	need(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0, "io_uring_register");
	puts("registered");
}

// Prints the share of some seconds that went to interrupts, as short gaps between readings of the clock.
static void count_interruptions(double span) {
	double last = seconds(CLOCK_MONOTONIC), end = last + span, lost = 0;
	for (double now; (now = seconds(CLOCK_MONOTONIC)) < end; last = now)
		if (now - last > 1e-6 && now - last < 1e-4) lost += now - last;
	printf("interrupted=%f\n", lost / span);
}

int main(int argc, char **argv) {
	const char *scenario = argc > 1 ? argv[1] : "";
	int provided, ring = strcmp(scenario, "uring") == 0 ? open_ring() : -1;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
	if (strcmp(scenario, "threads") == 0) {
#pragma omp parallel num_threads(3)
		share_of_thread();
	} else if (strcmp(scenario, "interruptions") == 0) {
		count_interruptions(2);
	} else {
		for (int step = 0; step < 10; step++) {
			heavy();
			light();
			MPI_Barrier(MPI_COMM_WORLD);
		}
		if (strcmp(scenario, "locked") == 0) lock_memory();
		if (ring >= 0) fill_ring(ring);
		puts("halfway");
		fflush(stdout);
		while (strcmp(scenario, "pause") == 0 && access("go", F_OK) != 0) usleep(10000);
		large_frame();
		reduce();
	}
	MPI_Finalize();
	return 0;
}
