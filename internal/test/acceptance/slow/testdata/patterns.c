/* Four ranks work and exchange data in the pattern that the argument names. Rank 2 is slow, and in
 * most patterns some rank waits for it only through another. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 6, SLOW_RANK = 2, WORK_US = 5000, SLOW_WORK_US = 120000, LARGE = 1 << 18, STOP_TAG = 9 };

static int me, left, right, value, result[2];
static char in[2][LARGE], out[LARGE];
static MPI_Request requests[4];
static MPI_Comm row, column, ring;
static MPI_Group origin, target;
static MPI_Win window;

static void work(void) { usleep(me == SLOW_RANK ? SLOW_WORK_US : WORK_US); }

static void begin_halo(int bytes) {
    MPI_Irecv(in[0], bytes, MPI_BYTE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(in[1], bytes, MPI_BYTE, right, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(out, bytes, MPI_BYTE, right, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(out, bytes, MPI_BYTE, left, 1, MPI_COMM_WORLD, &requests[3]);
}

static void step(const char *pattern) {
    if (!strcmp(pattern, "overlap")) begin_halo(LARGE);
    work();
    if (!strcmp(pattern, "halo")) begin_halo(8);
    if (!strcmp(pattern, "halo") || !strcmp(pattern, "overlap")) {
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    } else if (!strcmp(pattern, "reduce")) {
        MPI_Reduce(&value, result, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
        MPI_Bcast(result, 1, MPI_INT, 0, MPI_COMM_WORLD);
    } else if (!strcmp(pattern, "grid")) {
        MPI_Allreduce(&value, result, 1, MPI_INT, MPI_SUM, row);
        MPI_Allreduce(&value, result, 1, MPI_INT, MPI_SUM, column);
    } else if (!strcmp(pattern, "neighbors")) {
        MPI_Neighbor_allgather(&value, 1, MPI_INT, result, 1, MPI_INT, ring);
    } else if (!strcmp(pattern, "epochs")) {
        MPI_Win_post(origin, 0, window);
        MPI_Win_start(target, 0, window);
        MPI_Put(&value, 1, MPI_INT, right, 0, 1, MPI_INT, window);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void *await_stop(void *unused) {
    MPI_Recv(NULL, 0, MPI_INT, left, STOP_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv) {
    int size, provided, periodic = 1, listens = !strcmp(argv[1], "listener"), epochs = !strcmp(argv[1], "epochs");
    pthread_t listener;
    MPI_Group world;
    MPI_Init_thread(&argc, &argv, listens ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    left = (me + size - 1) % size, right = (me + 1) % size;
    MPI_Comm_split(MPI_COMM_WORLD, me / 2, me, &row);
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, &column);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &left, &origin);
    MPI_Group_incl(world, 1, &right, &target);
    if (epochs) MPI_Win_create(result, sizeof result, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (listens) pthread_create(&listener, NULL, await_stop, NULL);
    for (int i = 0; i < STEPS; i++) step(argv[1]);
    if (listens) {
        MPI_Send(NULL, 0, MPI_INT, right, STOP_TAG, MPI_COMM_WORLD);
        pthread_join(listener, NULL);
    }
    if (epochs) MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
