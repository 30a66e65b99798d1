/* MPI-IO on 2 ranks. The library's own use of MPI inside these calls must stay out of the trace. */
#include "common.h"

static int data[16];
static MPI_File file;
static MPI_Request request;
static MPI_Status status;

#define TRANSFERS(verb)                                                          \
	WIDE(File_##verb)(file, data, 2, MPI_INT, MPI_STATUS_IGNORE);                \
	WIDE(File_##verb##_at)(file, 8, data, 2, MPI_INT, &status);                  \
	WIDE(File_##verb##_all)(file, data, 2, MPI_INT, &status);                    \
	WIDE(File_##verb##_at_all)(file, 8, data, 2, MPI_INT, &status);              \
	WIDE(File_##verb##_shared)(file, data, 2, MPI_INT, &status);                 \
	WIDE(File_##verb##_ordered)(file, data, 2, MPI_INT, &status);                \
	WIDE(File_i##verb)(file, data, 2, MPI_INT, &request), finish(&request);      \
	WIDE(File_i##verb##_at)(file, 8, data, 2, MPI_INT, &request), finish(&request); \
	WIDE(File_i##verb##_all)(file, data, 2, MPI_INT, &request), finish(&request); \
	WIDE(File_i##verb##_at_all)(file, 8, data, 2, MPI_INT, &request), finish(&request); \
	WIDE(File_i##verb##_shared)(file, data, 2, MPI_INT, &request), finish(&request)

int main(void) {
	MPI_Offset size;
	begin(2);
	MPI_File_open(WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file); // want *: comm=MPI_COMM_WORLD
	MPI_File_set_size(file, 4096);                                        // want *: comm=out.dat kind=file shared=true
	MPI_File_preallocate(file, 4096);                                     // want *:
	MPI_File_set_atomicity(file, 0);                                      // want *:
	MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL); // want *:
	MPI_File_seek(file, 64 * me, MPI_SEEK_SET);                           // want *:
	TRANSFERS(write);                                                     // want *: bytes=8 comm=out.dat functions=11
	MPI_File_sync(file);                                                  // want *:
	MPI_File_seek_shared(file, 0, MPI_SEEK_SET);                          // want *:
	TRANSFERS(read);                                                      // want *: bytes=8 functions=11
	WIDE(File_write_at_all_begin)(file, 3 * me, data, 3, MPI_INT);        // want *: bytes=12
	MPI_File_write_at_all_end(file, data, &status);                       // want *:
	WIDE(File_read_all_begin)(file, data, 4, MPI_INT);                    // want *: bytes=16
	MPI_File_read_all_end(file, data, &status);                           // want *:
	MPI_File_get_size(file, &size);                                       // want *:
	CHECK(size > 0);
	MPI_File_close(&file); // want *: comm=out.dat
	MPI_Barrier(WORLD);
	if (me == 0) MPI_File_delete("out.dat", MPI_INFO_NULL); // want 0:
	return MPI_Finalize();
}
