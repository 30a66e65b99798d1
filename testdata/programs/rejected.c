/* A program that relies on MPI_ERRORS_RETURN, on 1 rank. It prints what each bad call returned. */
#include "common.h"

static int class_of(int result) {
	int class;
	MPI_Error_class(result, &class);
	return class;
}

static void show(int result) {
	CHECK(result != MPI_SUCCESS);
	printf("error class %d\n", class_of(result));
}

/* A receive that is too short fails, and has still taken its message. */
static void truncate_messages(void) {
	int data[4] = {0}, in, index;
	MPI_Request send, receive;
	for (int tag = 1; tag <= 2; tag++) {
		MPI_Isend(data, 4, MPI_INT, 0, tag, WORLD, &send);
		if (tag == 1) printf("%d\n", class_of(MPI_Recv(&in, 1, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE))); // want 0: ends=1
		if (tag == 2) MPI_Irecv(&in, 1, MPI_INT, 0, tag, WORLD, &receive);
		if (tag == 2) printf("%d\n", class_of(MPI_Waitany(1, &receive, &index, MPI_STATUS_IGNORE))); // want 0: ends=1
		finish(&send);
	}
}

int main(void) {
	int data[4] = {0}, in, flag;
	MPI_Request request;
	MPI_Comm made = MPI_COMM_NULL;
	MPI_Datatype type;
	MPI_File file;
	MPI_Status status;
	begin(1);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	show(MPI_Send(data, 1, MPI_INT, 5, 0, WORLD));            // want 0: failed=true peer=invalid begins=0
	show(MPI_Send(data, -1, MPI_INT, 0, 0, WORLD));           // want 0: failed=true
	show(MPI_Send(data, 1, MPI_INT, 0, -7, WORLD));           // want 0: failed=true tag=-7
	show(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));  // want 0: failed=true bytes=-1
	show(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL));    // want 0: failed=true
	show(MPI_Isend(data, 1, MPI_INT, 5, 0, WORLD, &request)); // want 0: failed=true begins=0
	show(MPI_Bcast(data, 1, MPI_INT, 3, WORLD));              // want 0: failed=true begins=0
	show(MPI_Allreduce(data, &in, 1, MPI_INT, MPI_OP_NULL, WORLD)); // want 0: failed=true
	show(MPI_Neighbor_alltoallv(data, data, data, MPI_INT, &in, data, data, MPI_INT, MPI_COMM_NULL)); // want 0: failed=true
	show(MPI_Iprobe(5, 0, WORLD, &flag, &status));            // want 0: failed=true
	show(MPI_Wait(NULL, &status));                            // want 0: failed=true
	show(MPI_Test(NULL, &flag, &status));                     // want 0: failed=true
	show(MPI_Waitall(-1, &request, &status));                 // want 0: failed=true
	show(MPI_Comm_dup(MPI_COMM_NULL, &made));                 // want 0: failed=true
	show(MPI_Comm_free(&made));                               // want 0: failed=true
	show(MPI_Type_vector(-1, 1, 1, MPI_INT, &type));
	show(MPI_File_open(WORLD, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)); // want 0: failed=true
	MPI_Sendrecv(data, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, WORLD, &status);       // want 0: failed=false got=0/0/4
	truncate_messages();
	return MPI_Finalize();
}
