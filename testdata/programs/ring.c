/* The same calls as ring.cpp, ring.F90 and ring.py, on 2 ranks. */
#include <mpi.h>

void exchange(int me) {
	double out[16] = {0}, in[16];
	MPI_Request request;
	for (int i = 0; i < 3; i++) {
		MPI_Irecv(in, 16, MPI_DOUBLE, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &request); // want *: calls=3 bytes=128 function=exchange
		MPI_Send(out, 10, MPI_DOUBLE, 1 - me, 5, MPI_COMM_WORLD);                   // want *: calls=3 bytes=80
		MPI_Wait(&request, MPI_STATUS_IGNORE);                                      // want 0: calls=3 got=1/5/80; 1: calls=3
	}
	MPI_Allreduce(MPI_IN_PLACE, out, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // want *: bytes=16 op=MPI_SUM
	MPI_Bcast(out, 7, MPI_DOUBLE, 1, MPI_COMM_WORLD);                         // want *: bytes=56 peer=1
}

int main(void) {
	int me;
	MPI_Init(0, 0); // want *: function=main
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	exchange(me);
	MPI_Finalize(); // want *:
	return 0;
}
