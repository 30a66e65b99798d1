/* One rank starts a second job of two ranks, and sends it a message. */
#include "common.h"

int main(int argc, char **argv) {
	MPI_Comm parent, child, both;
	int value = 42;
	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&parent);
	if (parent != MPI_COMM_NULL) {
		MPI_Comm_rank(WORLD, &me);
		if (me == 0) MPI_Recv(&value, 1, MPI_INT, 0, 1, parent, MPI_STATUS_IGNORE);
		MPI_Intercomm_merge(parent, 1, &both);
		MPI_Comm_free(&both);
		MPI_Comm_disconnect(&parent);
		return MPI_Finalize();
	}
	MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &child, MPI_ERRCODES_IGNORE); // want 0: peer=0
	MPI_Send(&value, 1, MPI_INT, 0, 1, child); // want 0: peer=outside bytes=4
	MPI_Intercomm_merge(child, 0, &both);      // want 0:
	MPI_Comm_free(&both);                      // want 0: members=0,outside,outside
	MPI_Comm_disconnect(&child);               // want 0:
	return MPI_Finalize();
}
