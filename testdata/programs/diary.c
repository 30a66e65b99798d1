/* Calls MPI_Barrier on MPI_COMM_SELF every 5 ms, so that no rank spins. After each call it appends
 * the wall-clock time in nanoseconds to diary.RANK. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int rank;
	char name[32];
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	snprintf(name, sizeof name, "diary.%d", rank);
	FILE *diary = fopen(name, "w");
	for (;;) {
		struct timespec now;
		MPI_Barrier(MPI_COMM_SELF);
		clock_gettime(CLOCK_REALTIME, &now);
		fprintf(diary, "%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
		fflush(diary);
		usleep(5000);
	}
}
