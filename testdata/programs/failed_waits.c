/* Rank 0 receives four messages, of which some are too long, and ends them with each wait and test,
 * ignoring the statuses. It prints all that it can see of that, which tracing must not change.
 * On 2 ranks. With the argument "threads", a second thread has called MPI. */
#include <pthread.h>
#include <string.h>

#include "common.h"

enum { MESSAGES = 4, INTS = 4, ROOM = 64 };
enum ending { WAIT, TEST, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME, ENDINGS };
enum requests { PLAIN, PERSISTENT_ONES, LAST_PERSISTENT, WITH_NULL, TWO_TOO_LONG, KINDS };

static int errors_handled;

static void count_error(MPI_Comm *comm, int *code, ...) { (void)comm, (void)code, errors_handled++; }

static int class_of(int result) {
	int class;
	MPI_Error_class(result, &class);
	return class;
}

static int end(enum ending ending, MPI_Request *requests, int n) {
	int done = 0, index, indices[MESSAGES + 1], result = MPI_SUCCESS;
	while (!done && !result && !errors_handled) switch (ending) {
		case WAIT: return MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
		case WAITALL: return MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
		case WAITANY: return MPI_Waitany(1, &requests[1], &index, MPI_STATUS_IGNORE);
		case WAITSOME: return MPI_Waitsome(n, requests, &done, indices, MPI_STATUSES_IGNORE);
		case TEST: result = MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE); break;
		case TESTALL: result = MPI_Testall(n, requests, &done, MPI_STATUSES_IGNORE); break;
		case TESTANY: result = MPI_Testany(1, &requests[1], &index, &done, MPI_STATUS_IGNORE); break;
		default: result = MPI_Testsome(n, requests, &done, indices, MPI_STATUSES_IGNORE);
		}
	return result;
}

/* Messages arrive in order, so after this all earlier ones have. */
static void await_last(void) { MPI_Recv(NULL, 0, MPI_INT, 1, MESSAGES, WORLD, MPI_STATUS_IGNORE); }

static void receive(enum ending ending, enum requests kind) {
	static int in[MESSAGES][ROOM];
	MPI_Request requests[MESSAGES + 1] = {[MESSAGES] = MPI_REQUEST_NULL};
	for (int i = 0; i < MESSAGES; i++) {
		int room = i == 1 || (i == 2 && kind == TWO_TOO_LONG) ? 1 : ROOM, source = i < 2 ? MPI_ANY_SOURCE : 1;
		if (kind == PERSISTENT_ONES || (kind == LAST_PERSISTENT && i == MESSAGES - 1)) {
			MPI_Recv_init(in[i], room, MPI_INT, source, i, WORLD, &requests[i]);
			MPI_Start(&requests[i]);
		} else {
			MPI_Irecv(in[i], room, MPI_INT, source, i, WORLD, &requests[i]);
		}
	}
	MPI_Barrier(WORLD);
	await_last();
	errors_handled = 0;
	int result = end(ending, requests, MESSAGES + (kind == WITH_NULL));
	printf("ending %d of kind %d: class %d, %d handled;", ending, kind, class_of(result), errors_handled);
	for (int i = 0; i < MESSAGES; i++) {
		printf(" %s", requests[i] == MPI_REQUEST_NULL ? "null" : "kept");
		printf(" %d", class_of(MPI_Wait(&requests[i], MPI_STATUS_IGNORE)));
		if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&requests[i]);
	}
	printf("\n");
}

static void send(void) {
	int out[INTS] = {0};
	MPI_Barrier(WORLD);
	for (int tag = 0; tag <= MESSAGES; tag++) MPI_Send(out, tag < MESSAGES ? INTS : 0, MPI_INT, 0, tag, WORLD);
}

/* Nothing waits for this request again, so the trace must know that its failure ended it. */
static void fail_last(void) {
	int data[INTS] = {0};
	MPI_Request request;
	if (me == 0) MPI_Recv_init(data, 1, MPI_INT, 1, 0, WORLD, &request);
	if (me == 0) MPI_Start(&request);
	MPI_Barrier(WORLD);
	if (me == 0) MPI_Wait(&request, MPI_STATUS_IGNORE); // want 0: ends=1
	if (me == 1) MPI_Send(data, INTS, MPI_INT, 0, 0, WORLD);
}

static void healthy(void) {
	int data[ROOM] = {0};
	MPI_Request request;
	if (me == 0) MPI_Irecv(data, ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
	if (me == 0) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE); // want 0: got=1/7/16
	if (me == 1) MPI_Send(data, INTS, MPI_INT, 0, 7, WORLD);
}

static void *call_mpi(void *unused) {
	MPI_Barrier(MPI_COMM_SELF);
	return unused;
}

int main(int argc, char **argv) {
	int threads = argc > 1 && !strcmp(argv[1], "threads"), level;
	pthread_t thread;
	MPI_Errhandler counting;
	MPI_Init_thread(NULL, NULL, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
	MPI_Comm_rank(WORLD, &me);
	CHECK(!threads || (!pthread_create(&thread, NULL, call_mpi, NULL) && !pthread_join(thread, NULL)));
	MPI_Comm_create_errhandler(count_error, &counting);
	healthy();
	for (int own = 0; own < 2; own++) {
		MPI_Comm_set_errhandler(WORLD, own ? counting : MPI_ERRORS_RETURN);
		MPI_Comm_set_errhandler(MPI_COMM_SELF, own ? counting : MPI_ERRORS_RETURN);
		for (enum ending ending = 0; ending < ENDINGS; ending++)
			for (enum requests kind = 0; kind < KINDS; kind++) me == 0 ? receive(ending, kind) : send();
	}
	fail_last();
	return MPI_Finalize();
}
