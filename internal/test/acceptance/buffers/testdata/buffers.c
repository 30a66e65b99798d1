// Uses of buffers on 2 ranks. The first argument names the cases, and with a second they have their
// faults. A comment marks the line that each fault's finding names.
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD
enum { SIDE = 8, LARGE = 1 << 18, MANY = 2000 };

static int me, peer, faulty;
static int large[LARGE], grid[SIDE][SIDE], out[SIDE * SIDE];
static MPI_Status statuses[MANY];

static void finish(MPI_Request *request) { MPI_Wait(request, MPI_STATUS_IGNORE); }

static void poll(MPI_Request *request) {
	for (int done = 0; !done;) MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

static MPI_Datatype committed(MPI_Datatype type) {
	MPI_Type_commit(&type);
	return type;
}

static void sends(void) {
	static int in[LARGE];
	MPI_Request request;
	MPI_Isend(large, LARGE, MPI_INT, peer, 0, WORLD, &request); // sends: changed
	MPI_Recv(in, LARGE, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
	large[LARGE - 1] += faulty;
	poll(&request);
	large[0]++;

	MPI_Send_init(out, 4, MPI_INT, peer, 0, WORLD, &request); // sends: changed
	for (int step = 0; step < 3; step++) {
		out[0]++;
		MPI_Start(&request);
		out[step == 2 && faulty ? 3 : 4]++;
		MPI_Recv(in, 4, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
		finish(&request);
	}
	MPI_Request_free(&request);

	MPI_Ialltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD, &request); // sends: changed
	out[faulty ? 3 : 4]++;
	finish(&request);
}

static void receives(void) {
	MPI_Request request;
	int in[2] = {1, 1}, sent = 3;
	MPI_Irecv(in, 1, MPI_INT, peer, 0, WORLD, &request); // receives: written by something else
	in[!faulty] = 2;
	int done; // the peer sends only after this test
	MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
	MPI_Send(&sent, 1, MPI_INT, peer, 0, WORLD);
	finish(&request);

	MPI_Irecv(grid, 4, MPI_INT, peer, 0, WORLD, &request);
	MPI_Send(&grid[0][4 - faulty], 4, MPI_INT, peer, 0, WORLD); // receives: reads memory that a pending MPI_Irecv writes
	finish(&request);

	MPI_Sendrecv(out, 4, MPI_INT, peer, 0, out + 4 - faulty, 4, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE); // receives: buffers that overlap
}

static void types(void) {
	MPI_Request requests[SIDE];
	MPI_Datatype column, block, backwards;
	MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &column);
	column = committed(column);
	for (int i = 0; i < SIDE; i++) MPI_Irecv(&grid[0][faulty && i == 5 ? 2 : i], 1, column, peer, i, WORLD, &requests[i]); // types: pending MPI_Irecv
	for (int i = 0; i < SIDE; i++) MPI_Send(out, SIDE, MPI_INT, peer, i, WORLD);
	MPI_Waitall(SIDE, requests, statuses);
	MPI_Type_free(&column);

	MPI_Type_create_subarray(2, (int[]){SIDE, SIDE}, (int[]){2, 3}, (int[]){1, 4}, MPI_ORDER_FORTRAN, MPI_INT, &block);
	block = committed(block);
	MPI_Isend(grid, 1, block, peer, 0, WORLD, requests); // types: changed
	MPI_Type_free(&block);
	for (int i = 0; i < SIDE; i++)
		for (int j = 0; j < SIDE; j++) grid[i][j] += i < 4 || i > 6 || j < 1 || j > 2;
	grid[6][2] += faulty;
	MPI_Recv(out, 6, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
	finish(requests);

	MPI_Type_indexed(3, (int[]){2, 2, 2}, (int[]){9, 2 - faulty, 0}, MPI_INT, &backwards);
	backwards = committed(backwards);
	MPI_Sendrecv(out, 6, MPI_INT, peer, 0, grid, 1, backwards, peer, 0, WORLD, MPI_STATUS_IGNORE); // types: twice
	MPI_Type_free(&backwards);
}

static void windows(void) {
	MPI_Win window;
	int *exposed, value = 1, fetched[2] = {1, 1};
	MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
	memset(exposed, 0, 4 * sizeof(int));
	MPI_Win_fence(0, window);
	MPI_Put(&value, 1, MPI_INT, peer, 0, 1, MPI_INT, window); // windows: changed
	value += faulty;
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	value++;

	MPI_Win_lock_all(0, window);
	MPI_Get(fetched, 1, MPI_INT, peer, 1, 1, MPI_INT, window);
	MPI_Win_flush_local(faulty ? me : peer, window);
	MPI_Get(fetched, 1, MPI_INT, peer, 2, 1, MPI_INT, window); // windows: pending MPI_Get
	MPI_Win_flush_all(window);
	MPI_Request request;
	MPI_Rput(&value, 1, MPI_INT, peer, 3, 1, MPI_INT, window, &request);
	finish(&request);
	value++;
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

static void partitions(void) {
#if MPI_VERSION >= 4
	MPI_Request request;
	if (me)
		MPI_Precv_init(out, 2, 4, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL, &request);
	else
		MPI_Psend_init(out, 2, 4, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL, &request);
	for (int step = 0; step < 2; step++) {
		MPI_Start(&request);
		for (int part = 0; part < 2 && !me; part++) {
			out[4 * part - (part && faulty)]++;
			MPI_Pready(part, request); // partitions: changed
		}
		finish(&request);
	}
	MPI_Request_free(&request);
#endif
}

// Small sends may share one handle, and are waited for in any order.
static void shared_handles(void) {
	static MPI_Request requests[MANY], receipts[MANY];
	for (int i = 0; i < MANY; i++) MPI_Irecv(&large[MANY + i], 1, MPI_INT, peer, 0, WORLD, &receipts[i]);
	for (int i = 0; i < MANY; i++) MPI_Isend(&large[i], 1, MPI_INT, peer, 0, WORLD, &requests[i]);
	for (int i = MANY; i--;) {
		finish(&requests[i]);
		large[i]++;
	}
	MPI_Waitall(MANY, receipts, statuses);
}

static void given_up(void) {
	MPI_Request request;
	MPI_Irecv(out, 1, MPI_INT, peer, 9, WORLD, &request);
	MPI_Cancel(&request);
	finish(&request);

	MPI_Isend(out, 1, MPI_INT, peer, 0, WORLD, &request);
	MPI_Request_free(&request);
	MPI_Recv(grid, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);

	MPI_Irecv(out, 1, MPI_INT, peer, 0, WORLD, &request);
	MPI_Send(large, 1, MPI_INT, peer, 0, WORLD);
	for (int done = 0; !done;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
	out[0] += 7;
	MPI_Bcast(out, 1, MPI_INT, 0, WORLD);
	finish(&request);
}

static int wait_in_callback(MPI_Comm comm, int key, void *request, void *state) {
	(void)comm, (void)key, (void)state;
	finish(request);
	return MPI_SUCCESS;
}

static void ended_in_callback(void) {
	MPI_Request request;
	MPI_Comm comm;
	int key;
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_in_callback, &key, NULL);
	MPI_Comm_set_attr(comm, key, &request);
	MPI_Isend(out, 1, MPI_INT, peer, 0, WORLD, &request);
	MPI_Recv(grid, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Comm_free(&comm);
	MPI_Bcast(out, 1, MPI_INT, 0, WORLD);
}

static void untouched_arguments(void) {
	MPI_Request requests[3];
	MPI_Irecv(out, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
	MPI_Isend(out, 4, MPI_INT, peer, 0, WORLD, &requests[1]);
	MPI_Isend(out, 4, MPI_INT, peer, 0, WORLD, &requests[2]);
	MPI_Reduce(out, me ? out + 1 : large, 4, MPI_INT, MPI_SUM, 0, WORLD);
	MPI_Gatherv(out, 1, MPI_INT, me ? out : large, me ? NULL : (int[]){1, 1}, me ? NULL : (int[]){1, 0}, MPI_INT, 0, WORLD);
	for (int i = 0; i < 2; i++) MPI_Recv(grid, 4, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Waitall(3, requests, statuses);
	MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INT, WORLD, requests);
	finish(requests);
}

// No message comes, so the library never touches the page.
static void unreadable(void) {
	MPI_Request request;
	void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < 3; i++) {
		MPI_Irecv(page, 8, MPI_INT, peer, 9, WORLD, &request);
		MPI_Cancel(&request);
		finish(&request);
	}
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &me);
	peer = 1 - me;
	faulty = argc > 2;
#define CASE(name) if (strstr(argv[1], #name)) name()
	CASE(sends);
	CASE(receives);
	CASE(types);
	CASE(windows);
	CASE(partitions);
	CASE(shared_handles);
	CASE(given_up);
	CASE(ended_in_callback);
	CASE(untouched_arguments);
	CASE(unreadable);
	return MPI_Finalize();
}
