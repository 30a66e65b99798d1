/* The shapes of derived datatypes, on 1 rank. Each is freed, so that the next reuses its handle. */
#include "common.h"

static char space[4096];
static MPI_Datatype type, inner;

#define BCAST_AND_FREE(count) (MPI_Type_commit(&type), MPI_Bcast(space, count, type, 0, WORLD), MPI_Type_free(&type))

static void simple(void) {
	count_t lengths[] = {1, 2, 3}, places[] = {0, 4, 10};
	MPI_Bcast(space, 3, MPI_DOUBLE, 0, WORLD); // want 0: bytes=24 type=
	WIDE(Type_contiguous)(6, MPI_INT, &type);
	BCAST_AND_FREE(2); // want 0: bytes=48 type=contiguous size=24 extent=24 blocks=1
	WIDE(Type_vector)(4, 2, 5, MPI_DOUBLE, &type);
	BCAST_AND_FREE(1); // want 0: bytes=64 type=vector extent=136 blocks=4
	WIDE(Type_vector)(4, 2, 2, MPI_DOUBLE, &type);
	BCAST_AND_FREE(1); // want 0: type=vector extent=64 blocks=1
	WIDE(Type_create_hvector)(3, 1, 16, MPI_INT, &type);
	BCAST_AND_FREE(1); // want 0: bytes=12 type=hvector extent=36 blocks=3
	WIDE(Type_indexed)(3, lengths, places, MPI_INT, &type);
	BCAST_AND_FREE(1); // want 0: bytes=24 type=indexed extent=52 blocks=3
	WIDE(Type_create_indexed_block)(3, 2, places, MPI_INT, &type);
	BCAST_AND_FREE(1); // want 0: bytes=24 type=indexed_block blocks=3
	WIDE(Type_create_subarray)(3, (count_t[]){4, 5, 6}, (count_t[]){2, 3, 4}, (count_t[]){0, 0, 0}, MPI_ORDER_C, MPI_INT, &type);
	BCAST_AND_FREE(1); // want 0: bytes=96 type=subarray extent=480 blocks=6
	WIDE(Type_create_subarray)(3, (count_t[]){4, 5, 6}, (count_t[]){4, 3, 2}, (count_t[]){0, 0, 0}, MPI_ORDER_FORTRAN, MPI_INT, &type);
	BCAST_AND_FREE(1); // want 0: bytes=96 blocks=2
	MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &type);
	BCAST_AND_FREE(1); // want 0: bytes=17 type=struct extent=24 blocks=2
}

static void nested(void) {
	MPI_Datatype column;
	MPI_Type_vector(8, 1, 4, MPI_INT, &column);
	MPI_Type_create_resized(column, 0, sizeof(int), &inner);
	MPI_Type_free(&column);
	MPI_Type_contiguous(2, inner, &type);
	BCAST_AND_FREE(1); // want 0: bytes=64 type=contiguous(resized(vector)) extent=8 blocks=16
	MPI_Type_commit(&inner);
	MPI_Type_dup(inner, &type);
	MPI_Bcast(space, 1, type, 0, WORLD); // want 0: bytes=32 blocks=8
	MPI_Type_free(&type);
	MPI_Type_free(&inner);
}

/* One line, one handle and one count, but two sizes. */
static void reused_handle(void) {
	for (int n = 2; n <= 3; n++) {
		MPI_Type_contiguous(n, MPI_INT, &type);
		BCAST_AND_FREE(1); // want 0: calls=2 bytes=12|8
	}
}

/* These come from no constructor that mpitrace watches. */
static void predefined(void) {
	MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 8, &type);
	MPI_Bcast(space, 2, type, 0, WORLD);                      // want 0: bytes=16
	MPI_Bcast(space, 1, MPI_DOUBLE_INT, 0, WORLD);            // want 0: bytes=12
	MPI_Bcast(space, 1, MPI_C_DOUBLE_COMPLEX, 0, WORLD);      // want 0: bytes=16
	MPI_Bcast(space, 3, MPI_UINT16_T, 0, WORLD);              // want 0: bytes=6
	MPI_Bcast(space, 5, MPI_PACKED, 0, WORLD);                // want 0: bytes=5
	MPI_Type_create_f90_real(12, MPI_UNDEFINED, &type);
	MPI_Bcast(space, 2, type, 0, WORLD); // want 0: bytes=16
}

static void huge(void) {
	MPI_Send(space, 1 << 30, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD); // want 0: bytes=8589934592
	MPI_Type_contiguous(1 << 30, MPI_INT, &type);
	MPI_Type_commit(&type);
	MPI_Send(space, 3, type, MPI_PROC_NULL, 0, WORLD); // want 0: bytes=12884901888 size=4294967296
	MPI_Type_free(&type);
}

int main(void) {
	begin(1);
	simple();
	nested();
	reused_handle();
	predefined();
	huge();
	return MPI_Finalize();
}
