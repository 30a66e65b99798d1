/* The point-to-point calls that came with MPI 4, on 2 ranks. */
#include "common.h"

int main(void) {
	int out[32] = {0}, in[32], arrived;
	MPI_Request request;
	begin(2);
	if (me == 0) MPI_Psend_init(out, 4, 8, MPI_INT, 1, 6, WORLD, MPI_INFO_NULL, &request); // want 0: bytes=128 peer=1 tag=6
	if (me == 1) MPI_Precv_init(in, 4, 8, MPI_INT, 0, 6, WORLD, MPI_INFO_NULL, &request);  // want 1: bytes=128 peer=0
	MPI_Start(&request);                                                                   // want *: begins=1
	if (me == 0) {
		MPI_Pready(0, request);                  // want 0:
		MPI_Pready_range(1, 2, request);         // want 0:
		MPI_Pready_list(1, (int[]){3}, request); // want 0:
	} else {
		do MPI_Parrived(request, 3, &arrived); // want 1:
		while (!arrived);
	}
	MPI_Wait(&request, MPI_STATUS_IGNORE); // want *: ends=1; 1: got=0/6/128
	MPI_Request_free(&request);

	WIDE(Isendrecv)(out, 2, MPI_INT, 1 - me, 1, in, 2, MPI_INT, 1 - me, 1, WORLD, &request); // want *: bytes=8 recv=8 begins=2
	MPI_Wait(&request, MPI_STATUS_IGNORE);                                                   // want *: ends=2; 0: got=1/1/8
	WIDE(Isendrecv_replace)(in, 3, MPI_INT, 1 - me, 2, 1 - me, 2, WORLD, &request);          // want *: bytes=12 begins=2
	MPI_Wait(&request, MPI_STATUS_IGNORE);                                                   // want *: ends=2; 1: got=0/2/12
	int wide = sizeof(count_t) > sizeof(int);
	WIDE(Send)(out, (count_t)5 << (wide ? 30 : 27), wide ? MPI_CHAR : MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD); // want *: bytes=5368709120
	return MPI_Finalize();
}
