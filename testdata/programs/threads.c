/* MPI_THREAD_MULTIPLE on 1 rank: threads that call at once, come and go, and finish each other's requests. */
#include "common.h"
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 4, ROUNDS = 500, SHORT_LIVED = 300 };
static MPI_Comm comms[THREADS];
static pthread_barrier_t together;

static void *exchange(void *number) {
	int tag = (intptr_t)number, out = 0, in;
	MPI_Request request;
	MPI_Comm own;
	MPI_Datatype type;
	MPI_Comm_dup(comms[tag], &own); // want 0: calls=4 threads=4
	pthread_barrier_wait(&together);
	for (int i = 0; i < ROUNDS; i++) {
		MPI_Type_contiguous(1, MPI_INT, &type);
		MPI_Type_commit(&type);
		MPI_Irecv(&in, 1, type, 0, tag, WORLD, &request); // want 0: calls=2000 bytes=4 threads=4
		MPI_Send(&out, 1, MPI_INT, 0, tag, WORLD);        // want 0: calls=2000 tag=0|1|2|3
		MPI_Wait(&request, MPI_STATUS_IGNORE);            // want 0: calls=2000 ends=2000
		MPI_Type_free(&type);
		MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, own); // want 0: calls=2000 comms=4
	}
	MPI_Comm_free(&own);
	return NULL;
}

static void *complete(void *request) {
	MPI_Wait(request, MPI_STATUS_IGNORE); // want 0: calls=300 ends=300 got=0/9/4
	return NULL;
}

int main(void) {
	pthread_t threads[THREADS];
	MPI_Request request;
	int provided, in;
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided); // want 0:
	CHECK(provided == MPI_THREAD_MULTIPLE);
	pthread_barrier_init(&together, NULL, THREADS);
	for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
	for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, exchange, (void *)i);
	for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
	for (int i = 0; i < SHORT_LIVED; i++) {
		MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
		MPI_Send(&me, 1, MPI_INT, 0, 9, WORLD); /* first, since a waiting thread can starve others of MPICH's lock */
		pthread_create(threads, NULL, complete, &request);
		pthread_join(threads[0], NULL);
	}
	return MPI_Finalize();
}
