/* Looks for a call that only some libraries have, in both usual ways, and uses it if it is there. */
#define _GNU_SOURCE
#include "common.h"
#include <dlfcn.h>

typedef int send_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
extern send_c MPI_Send_c __attribute__((weak));

int main(void) {
	send_c *found = dlsym(RTLD_DEFAULT, "MPI_Send_c");
	printf("weak %d, dlsym %d, profiling %d\n", !!MPI_Send_c, !!found, !!dlsym(RTLD_DEFAULT, "PMPI_Send_c"));
	printf("fortran %d\n", !!dlsym(RTLD_DEFAULT, "mpi_session_init_f08_"));
	begin(1);
	if (MPI_Send_c) MPI_Send_c(&me, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	if (found) found(&me, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	return MPI_Finalize();
}
