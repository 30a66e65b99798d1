/* Windows, their three kinds of synchronisation and every access, on 2 ranks. */
#include "common.h"

static int out[16], in[16], other;
static MPI_Win win;

static void fenced(void) {
	MPI_Win_fence(0, win);                                                  // want *: comm=table kind=window shared=true
	WIDE(Put)(out, 3, MPI_INT, other, 0, 3, MPI_INT, win);                  // want *: bytes=12; 0: peer=1; 1: peer=0
	WIDE(Get)(in, 2, MPI_INT, other, 4, 2, MPI_INT, win);                   // want *: bytes=8
	WIDE(Accumulate)(out, 4, MPI_INT, other, 8, 4, MPI_INT, MPI_SUM, win);  // want *: bytes=16 op=MPI_SUM
	MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void locked(void) {
	MPI_Request request;
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, win); // want *: op=exclusive; 0: peer=1
	WIDE(Get_accumulate)(NULL, 0, MPI_INT, in, 2, MPI_INT, other, 0, 2, MPI_INT, MPI_NO_OP, win); // want *: bytes=8 op=MPI_NO_OP
	MPI_Win_flush(other, win);                                       // want 0: peer=1; 1: peer=0
	MPI_Fetch_and_op(out, in, MPI_INT, other, 0, MPI_REPLACE, win);  // want *: bytes=4 op=MPI_REPLACE
	MPI_Win_flush_local(other, win);                                 // want *:
	MPI_Compare_and_swap(out, out + 1, in, MPI_INT, other, 1, win);  // want *: bytes=4
	MPI_Win_unlock(other, win);                                      // want 0: peer=1; 1: peer=0
	MPI_Barrier(WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win); // want *: op=shared peer=0
	MPI_Win_unlock(0, win);
	MPI_Win_lock_all(0, win);                                         // want *:
	WIDE(Rput)(out, 1, MPI_INT, other, 0, 1, MPI_INT, win, &request); // want *: bytes=4 begins=1
	MPI_Wait(&request, MPI_STATUS_IGNORE);                            // want *: ends=1
	WIDE(Rget)(in, 2, MPI_INT, other, 2, 2, MPI_INT, win, &request);  // want *: bytes=8
	finish(&request);
	WIDE(Raccumulate)(out, 3, MPI_INT, other, 4, 3, MPI_INT, MPI_MAX, win, &request); // want *: bytes=12 op=MPI_MAX
	finish(&request);
	WIDE(Rget_accumulate)(out, 4, MPI_INT, in, 4, MPI_INT, other, 8, 4, MPI_INT, MPI_SUM, win, &request); // want *: bytes=16
	finish(&request);
	MPI_Win_flush_all(win);       // want *:
	MPI_Win_flush_local_all(win); // want *:
	MPI_Win_sync(win);            // want *:
	MPI_Win_unlock_all(win);      // want *:
	MPI_Barrier(WORLD);
}

static void posted(void) {
	MPI_Group world, partner;
	int done;
	MPI_Comm_group(WORLD, &world);
	MPI_Group_incl(world, 1, &other, &partner);
	MPI_Win_post(partner, 0, win);  // want 0: group=1; 1: group=0
	MPI_Win_start(partner, 0, win); // want 0: group=1; 1: group=0
	MPI_Win_complete(win);          // want *:
	if (me == 0) MPI_Win_wait(win); // want 0:
	for (done = me == 0; !done;) MPI_Win_test(win, &done); // want 1:
	MPI_Group_free(&partner);
	MPI_Group_free(&world);
}

int main(void) {
	int *base;
	begin(2);
	other = 1 - me;
	WIDE(Win_allocate)(sizeof out, sizeof *out, MPI_INFO_NULL, WORLD, &base, &win); // want *: comm=MPI_COMM_WORLD
	MPI_Win_set_name(win, "table");
	fenced();
	locked();
	posted();
	MPI_Win_free(&win);                                                       // want *: comm=table
	WIDE(Win_create)(in, sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &win);  // want *:
	MPI_Win_free(&win);                                                       // want *: comm= members=0,1 shared=true
	WIDE(Win_allocate_shared)(8, 1, MPI_INFO_NULL, WORLD, &base, &win);       // want *:
	MPI_Win_free(&win);                                                       // want *: shared=true
	MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);                       // want *:
	MPI_Win_free(&win);                                                       // want *: shared=true
	return MPI_Finalize();
}
