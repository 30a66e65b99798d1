// Two ranks trade small messages, say that they are connected, and go on so until the file "go" exists. Then:
//
//   traffic exchange BYTES ROUNDS   they trade so many messages of that size
//   traffic send BYTES ROUNDS       rank 0 sends them to rank 1
//   traffic flood BYTES ROUNDS      the same, while rank 1 first stays out of MPI until its port has often refused one
//   traffic deadlock BYTES ROUNDS   as send, and then both receive
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void await_go(int rank) {
  int go = 0;
  for (int round = 0; !go; round++) {
    if (rank == 0 && round == 10) {
      puts("ranks are connected");
      fflush(stdout);
    }
    go = round > 10 && access("go", F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &go, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    usleep(20000);
  }
}

static long refusals(void) {
  long count = 0;
  FILE *counter = fopen("/sys/class/infiniband/rxe1/ports/1/hw_counters/send_rnr_err", "r");
  if (!counter || fscanf(counter, "%ld", &count) != 1) abort();
  fclose(counter);
  return count;
}

static void stay_out_of_mpi(void) {
  long before = refusals();
  sleep(3);
  while (refusals() < before + 250) usleep(100000);
}

int main(int argc, char **argv) {
  int rank;
  if (argc != 4) return 2;
  const char *mode = argv[1];
  int bytes = atoi(argv[2]), rounds = atoi(argv[3]);
  char *out = calloc(bytes, 1), *in = calloc(bytes, 1);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  await_go(rank);

  double began = MPI_Wtime();
  if (strcmp(mode, "flood") == 0 && rank == 1) stay_out_of_mpi();
  for (int round = 0; round < rounds; round++) {
    if (strcmp(mode, "exchange") == 0) {
      MPI_Sendrecv(out, bytes, MPI_CHAR, 1 - rank, 0, in, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
      MPI_Recv(in, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Send(out, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("done in %.2f s\n", MPI_Wtime() - began);
  fflush(stdout);
  if (strcmp(mode, "deadlock") == 0) MPI_Recv(in, 1, MPI_CHAR, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  free(out);
  free(in);
  return 0;
}
