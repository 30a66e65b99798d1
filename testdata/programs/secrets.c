/* Sends its first argument as a message, and gives it to MPI as a hint. */
#include "common.h"
#include <string.h>

int main(int argc, char **argv) {
	char in[256];
	MPI_Info info;
	MPI_Comm comm;
	CHECK(argc == 2);
	begin(1);
	MPI_Info_create(&info);
	MPI_Info_set(info, "password", argv[1]);
	MPI_Comm_dup_with_info(WORLD, info, &comm);
	MPI_Sendrecv(argv[1], strlen(argv[1]), MPI_CHAR, 0, 0, in, sizeof in, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
	printf("%s", getenv("OMPI_MCA_orte_precondition_transports"));
	return MPI_Finalize();
}
