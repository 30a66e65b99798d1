/* Communicates after MPI_Finalize, as a destructor may. The library ends it with a message. */
#include "common.h"

int main(void) {
	begin(1);
	MPI_Finalize();
	return MPI_Bcast(&me, 1, MPI_INT, 0, WORLD);
}
