// Makes seeded datatypes, and changes one byte while each is being sent. MPI_Pack tells whether the
// byte is the type's or a hole: the first sort is sent from one line, and the second from another.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TYPES = 300, TRIES = 10, ROOM = 1 << 16 };
static char memory[2 * ROOM], *const base = memory + ROOM;

static int below(int n) { return rand() % n; }

static MPI_Datatype random_type(int depth) {
	if (!depth) return (MPI_Datatype[]){MPI_CHAR, MPI_INT, MPI_DOUBLE_INT}[below(3)];
	MPI_Datatype old = random_type(depth - 1), type;
	int n = 1 + below(3), length = 1 + below(2), lengths[] = {1, below(3), 2}, places[] = {below(4), 9, -3};
	MPI_Aint bytes[] = {8 * below(9), -64, 200};
	switch (below(11)) {
	case 0: MPI_Type_contiguous(n, old, &type); break;
	case 1: MPI_Type_vector(n, length, 2 + below(3), old, &type); break;
	case 2: MPI_Type_create_hvector(n, length, 40 + 8 * below(9), old, &type); break;
	case 3: MPI_Type_indexed(n, lengths, places, old, &type); break;
	case 4: MPI_Type_create_hindexed(n, lengths, bytes, old, &type); break;
	case 5: MPI_Type_create_indexed_block(n, length, places, old, &type); break;
	case 6: MPI_Type_create_hindexed_block(n, length, bytes, old, &type); break;
	case 7: MPI_Type_create_struct(n, lengths, bytes, (MPI_Datatype[]){old, MPI_SHORT, old}, &type); break;
	case 8: MPI_Type_create_subarray(n, (int[]){3, 4, 2}, (int[]){2, length, 1}, (int[]){1, below(3), 1}, below(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, old, &type); break;
	case 9: MPI_Type_create_resized(old, -8, 8 + 8 * below(9), &type); break;
	default: MPI_Type_dup(old, &type);
	}
	return type;
}

static int is_sent(MPI_Datatype type, char *byte) {
	static char packed[ROOM];
	int size = 0;
	*byte = 1;
	MPI_Pack(base, 2, type, packed, ROOM, &size, MPI_COMM_SELF);
	*byte = 0;
	return memchr(packed, 1, size) != NULL;
}

int main(int argc, char **argv) {
	static char received[ROOM];
	int changes = 0;
	MPI_Init(&argc, &argv);
	srand(1);
	for (int i = 0; i < TYPES; i++) {
		MPI_Datatype type = random_type(1 + i % 2);
		MPI_Aint lower, span;
		MPI_Type_commit(&type);
		MPI_Type_get_true_extent(type, &lower, &span);
		for (int try = 0; try < TRIES; try++) {
			char *byte = base + lower + below(2 * span);
			MPI_Request request;
			if (is_sent(type, byte)) {
				MPI_Isend(base, 2, type, 0, 1, MPI_COMM_SELF, &request); // holes: changed
				changes++;
			} else {
				MPI_Isend(base, 2, type, 0, 2, MPI_COMM_SELF, &request);
			}
			MPI_Recv(received, ROOM, MPI_PACKED, 0, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
			*byte = 1;
			MPI_Wait(&request, MPI_STATUS_IGNORE);
			*byte = 0;
		}
	}
	printf("%d\n", changes);
	return MPI_Finalize();
}
