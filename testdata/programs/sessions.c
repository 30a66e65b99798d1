/* A program that never calls MPI_Init, on 2 ranks. */
#include "common.h"

int main(void) {
	MPI_Session session;
	MPI_Group group;
	MPI_Comm comm;
	int sets, in;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);                       // want *:
	MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);                              // want *:
	MPI_Group_from_session_pset(session, "mpi://WORLD", &group);                           // want *:
	MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);  // want *: group=0,1
	MPI_Comm_rank(comm, &me);
	MPI_Allreduce(&me, &in, 1, MPI_INT, MPI_SUM, comm); // want *: bytes=4 op=MPI_SUM members=0,1 shared=true
	MPI_Sendrecv(&me, 1, MPI_INT, 1 - me, 3, &in, 1, MPI_INT, MPI_ANY_SOURCE, 3, comm, MPI_STATUS_IGNORE); // want 0: got=1/3/4; 1: got=0/3/4
	MPI_Group_free(&group);
	MPI_Comm_free(&comm);
	return MPI_Session_finalize(&session); // want *:
}
