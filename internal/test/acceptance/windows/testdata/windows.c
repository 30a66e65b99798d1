/* Misuses a window on two ranks, as its argument says. "lawful" makes the right twins of all. A
 * comment names the line that the finding must show. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>

enum { N = 16 };

static int rank, other, memory[N], data[N], result[N];
static MPI_Win win;
static MPI_Group partner;
static MPI_Datatype every_other;
static const char *wanted;

static int is(const char *name) { return !strcmp(wanted, name); }
static void fence(void) { MPI_Win_fence(0, win); }
static void put(int target, MPI_Aint disp) { MPI_Put(data, 1, MPI_INT, target, disp, 1, MPI_INT, win); }
static void get(int target, MPI_Aint disp) { MPI_Get(result, 1, MPI_INT, target, disp, 1, MPI_INT, win); }

static void *lock_own_target(void *target) {
	for (int i = 0; i < 20; i++) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, *(int *)target, 0, win);
		put(*(int *)target, i % N);
		MPI_Win_unlock(*(int *)target, win);
	}
	return NULL;
}

static void lawful_active(void) {
	MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
	for (int i = 0; i < N / 2; i++) put(0, 2 * i + rank);
	put(MPI_PROC_NULL, 1000);
	MPI_Put(data, 0, MPI_INT, other, N, 0, MPI_INT, win);
	fence();
	MPI_Put(data, N / 2, MPI_INT, 0, rank, 1, every_other, win);
	fence();
	MPI_Accumulate(data, N, MPI_INT, 0, 0, N, MPI_INT, MPI_SUM, win);
	fence();
	get(0, 0);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
	for (int i = 0; i < 2; i++) {
		MPI_Win_post(partner, 0, win);
		MPI_Win_start(partner, 0, win);
		put(other, 0);
		MPI_Win_complete(win);
		for (int done = 0; !done;) MPI_Win_test(win, &done);
	}
	fence(); /* which begins no epoch */
}

static void lawful_passive(void) {
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
	put(0, 0);
	MPI_Win_flush(0, win);
	get(0, 0);
	MPI_Win_flush_local(0, win);
	put(0, 0);
	MPI_Win_unlock(0, win);
	MPI_Barrier(MPI_COMM_WORLD);

	MPI_Win_lock_all(0, win);
	if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	put(0, 1);
	MPI_Win_flush_all(win);
	if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
	for (int turn = 0; turn < 2; turn++) {
		MPI_Barrier(MPI_COMM_WORLD);
		if (rank == turn) put(0, 1);
		MPI_Win_flush(0, win);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Request request;
	MPI_Rget(result, 1, MPI_INT, other, 2, 1, MPI_INT, win, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	put(other, 2);
	MPI_Win_unlock_all(win);
	MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 1 writes once it has fetched the flag that rank 0 raises after its own write. */
static void lawful_flag(void) {
	int one = 1, flag = 0;
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
	while (rank == 1 && !flag) {
		MPI_Fetch_and_op(&one, &flag, MPI_INT, 0, 9, MPI_NO_OP, win);
		MPI_Win_flush(0, win);
	}
	put(0, 8);
	MPI_Win_flush(0, win);
	if (rank == 0) MPI_Accumulate(&one, 1, MPI_INT, 0, 9, 1, MPI_INT, MPI_SUM, win);
	MPI_Win_unlock(0, win);
	MPI_Barrier(MPI_COMM_WORLD);
}

static void use_dynamic(int beyond) {
	static int attached[2 * N];
	MPI_Win dynamic;
	MPI_Aint own, theirs;
	MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &dynamic);
	MPI_Win_attach(dynamic, attached, N * sizeof *attached);
	MPI_Get_address(attached + N - 1 + beyond, &own);
	MPI_Sendrecv(&own, 1, MPI_AINT, other, 0, &theirs, 1, MPI_AINT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Win_fence(0, dynamic);
	if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, theirs, 1, MPI_INT, dynamic); // unattached
	MPI_Win_fence(0, dynamic);
	MPI_Win_detach(dynamic, attached);
	MPI_Win_free(&dynamic);
}

static int close_window(MPI_Comm comm, int key, void *value, void *extra) {
	(void)comm, (void)key, (void)value, (void)extra;
	MPI_Win_unlock_all(win);
	return MPI_Win_free(&win);
}

static void misuse_alone(void) {
	if (is("no-epoch")) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // no-epoch
	if (is("unlock")) MPI_Win_unlock(1, win);                             // unlock
	if (is("complete")) MPI_Win_complete(win);                            // complete
	if (is("flush")) MPI_Win_flush(1, win);                               // flush
	if (is("lock-type")) MPI_Win_lock(77, 1, 0, win);                     // lock-type
	if (is("left-locked") || is("twice")) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win); // left-locked
	if (is("twice")) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);                      // twice
}

static void misuse_between_fences(void) {
	fence();
	if (is("beyond") && rank == 0)
		for (int i = 0; i <= N; i++) MPI_Put(data, 1, MPI_INT, 1, i, 1, MPI_INT, win); // beyond
	if (is("far") && rank == 0) MPI_Get(result, 1, MPI_INT, 1, (MPI_Aint)1 << 40, 1, MPI_INT, win); // far
	if (is("put-put")) MPI_Put(data, N / 2, MPI_INT, 0, 0, 1, every_other, win);                    // put-put
	if (is("types") && rank == 0) MPI_Accumulate(data, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
	if (is("types") && rank == 1) MPI_Accumulate(data, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_SUM, win); // types
	if (is("no-fence") && rank == 0) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, win);                  // no-fence
	if (!is("no-fence")) fence();
}

static void misuse_under_locks(void) {
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
	if (rank == 0) put(0, 3);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1) MPI_Get(result, 4, MPI_INT, 0, 0, 4, MPI_INT, win); // no-flush
	MPI_Win_unlock(0, win);
}

int main(int argc, char **argv) {
	int provided, key;
	MPI_Group world;
	wanted = argv[1];
	MPI_Init_thread(&argc, &argv, is("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	other = 1 - rank;
	MPI_Comm_group(MPI_COMM_WORLD, &world);
	MPI_Group_incl(world, 1, &other, &partner);
	MPI_Type_vector(N / 2, 1, 2, MPI_INT, &every_other);
	MPI_Type_commit(&every_other);
	MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &win);

	if (is("lawful")) {
		lawful_active();
		lawful_passive();
		lawful_flag();
		use_dynamic(0);
	} else if (is("threads")) {
		pthread_t thread;
		pthread_create(&thread, NULL, lock_own_target, &other);
		lock_own_target(&rank);
		pthread_join(thread, NULL);
	} else if (is("unattached")) {
		use_dynamic(1);
	} else if (is("no-flush")) {
		misuse_under_locks();
	} else if (is("beyond") || is("far") || is("put-put") || is("types") || is("no-fence")) {
		misuse_between_fences();
	} else if (rank == 0) {
		misuse_alone();
	}

	if (is("lawful")) {
		MPI_Win_lock_all(0, win);
		MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_window, &key, NULL);
		MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	} else {
		MPI_Win_free(&win);
	}
	MPI_Type_free(&every_other);
	MPI_Group_free(&partner);
	MPI_Group_free(&world);
	return MPI_Finalize();
}
