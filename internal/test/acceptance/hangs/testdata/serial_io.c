/* Rank 0 does what its argument names while the others wait: a transfer for 4 s, or a loop for ever. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BLOCK = 1 << 16, STEPS = 200, SIZE = BLOCK * STEPS };
static char block[BLOCK];
static const char *mode;

static int is(const char *name) { return !strcmp(mode, name); }

static void check(int ok) {
	if (!ok)
		abort();
}

static void write_piece(int number) {
	char name[32];
	snprintf(name, sizeof name, "piece%d", number);
	int piece = creat(name, 0644);
	check(write(piece, block, BLOCK) > 0 && !close(piece));
}

static void transfer(void) {
	int fd = open("model.ckpt", O_RDWR | O_CREAT, 0644);
	FILE *stream = is("child") ? popen("gzip -1 >model.gz", "w") : fdopen(fd, "w");
	char *map = NULL;
	if (!is("write") && !is("table"))
		check(!ftruncate(fd, SIZE));
	if (is("mmap")) {
		map = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		close(fd);
	}
	for (int i = 0; i < STEPS; i++, usleep(20000)) {
		if (is("write") || is("child"))
			check(fwrite(block, BLOCK, 1, stream));
		else if (is("pwrite"))
			check(pwrite(fd, block, BLOCK, i * BLOCK) > 0);
		else if (is("read"))
			check(read(fd, block, BLOCK) > 0);
		else if (is("pread"))
			check(pread(fd, block, BLOCK, i * BLOCK) > 0);
		else if (is("mmap"))
			memcpy(map + i * BLOCK, block, BLOCK);
		else if (is("table"))
			for (int row = 0; row < 1000; row++)
				fprintf(stream, "%d %e %e\n", row, row * 0.1, i * 0.3);
		else
			write_piece(i);
	}
	if (is("child"))
		pclose(stream);
}

static void loop(void) {
	FILE *log = is("loop-pipe") ? popen("cat >history", "w") : is("loop-stdout") ? freopen("history", "w", stdout) : fopen("history", "w");
	int flag = open("flag", O_RDWR | O_CREAT, 0644);
	check(write(flag, block, BLOCK) > 0);
	for (long i = 0;; i++) {
		if (is("loop-poll"))
			check(pread(flag, block, BLOCK, 0) > 0);
		else if (is("loop-command"))
			check(!system("cat flag >/dev/null; sleep 0.5"));
		else
			fprintf(log, "iteration %ld: residual %e\n", i, 1.0 / (double)(i + 1));
		if (is("loop-fsync"))
			check(!fflush(log) && !fsync(fileno(log)));
		if (i % 100 == 0)
			usleep(1000);
	}
}

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	mode = argv[1];
	for (int i = 0; i < BLOCK; i++)
		block[i] = (char)rand();
	if (rank == 0)
		strncmp(mode, "loop", 4) ? transfer() : loop();
	MPI_Request barrier;
	MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
	for (int done = 0; !done; usleep(2000))
		MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
