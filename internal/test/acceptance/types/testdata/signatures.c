/* Transfers between two ranks. The first argument names a group of them, and the second is "wrong"
 * or "right": the wrong ones name another datatype at one end. */
#include <mpi.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, wrong;
static double out[256], in[256];
static MPI_Datatype other; /* of the size of MPI_INT */
static const int twos[] = {2, 2}, places[] = {0, 2}, offsets[] = {0, 64};

static MPI_Datatype committed(MPI_Datatype type) {
	MPI_Type_commit(&type);
	return type;
}

static MPI_Datatype record(MPI_Datatype first, MPI_Datatype second) {
	MPI_Datatype type;
	MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){first, second}, &type);
	return committed(type);
}

static void pass(int count, MPI_Datatype type, int room, MPI_Datatype expected) {
	if (rank == 0) MPI_Send(out, count, type, 1, 0, WORLD);
	if (rank == 1) MPI_Recv(in, room, expected, 0, 0, WORLD, IGNORE);
}

static void messages(void) {
	MPI_Request request;
	MPI_Message message;
	if (rank == 0) {
		MPI_Ssend(out, 3, MPI_INT, 1, 1, WORLD);
		MPI_Send_init(out, 4, MPI_INT, 1, 1, WORLD, &request);
		MPI_Start(&request);
		MPI_Wait(&request, IGNORE);
		MPI_Request_free(&request);
		MPI_Send(out, 5, MPI_INT, 1, 1, WORLD);
	} else {
		MPI_Irecv(in, 3, other, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
		MPI_Wait(&request, IGNORE);
		MPI_Recv(in, 9, other, 0, 1, WORLD, IGNORE);
		MPI_Mprobe(0, 1, WORLD, &message, IGNORE);
		MPI_Mrecv(in, 5, other, &message, IGNORE);
	}
	MPI_Sendrecv(out, 6, MPI_INT, 1 - rank, 2, in, 6, other, 1 - rank, 2, WORLD, IGNORE);
}

static void derived(void) {
	MPI_Datatype sent = record(MPI_DOUBLE, MPI_INT), expected = record(MPI_DOUBLE, other), many;
	MPI_Type_vector(3, 1, 2, sent, &many);
	many = committed(many);
	pass(1, many, 4, expected);
	MPI_Type_free(&many);
	MPI_Type_free(&sent);
	MPI_Type_free(&expected);
}

static void collectives(void) {
	MPI_Datatype mine = rank ? other : MPI_INT;
	MPI_Bcast(out, 3, mine, 0, WORLD);
	MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 4, mine, WORLD);
	MPI_Gatherv(out, 2, mine, in, twos, places, MPI_INT, 0, WORLD);
	MPI_Alltoallw(out, twos, offsets, (MPI_Datatype[]){MPI_INT, MPI_INT}, in, twos, offsets, (MPI_Datatype[]){mine, MPI_INT}, WORLD);
	for (int i = 0; i < 20; i++) MPI_Barrier(WORLD);
}

static void windows(void) {
	MPI_Win win;
	void *base;
	MPI_Win_allocate(256, 1, MPI_INFO_NULL, WORLD, &base, &win);
	MPI_Win_fence(0, win);
	if (rank == 0) MPI_Put(out, 2, MPI_INT, 1, 0, 2, other, win);
	if (rank == 0) MPI_Get(in, 3, MPI_INT, 1, 64, 3, other, win);
	MPI_Win_fence(0, win);
	MPI_Win_free(&win);
}

/* Lawful transfers whose ends look different. */
static void lookalikes(void) {
	MPI_Datatype type, mixed = record(MPI_INT, MPI_DOUBLE);
	int position = 0;
	pass(0, MPI_INT, 4, MPI_DOUBLE);
	pass(1, MPI_INT, 1, mixed);
	pass(2, MPI_2INT, 4, MPI_INT);
	pass(1, MPI_LONG_LONG, 1, MPI_LONG_LONG_INT);
	MPI_Pack(in, 1, mixed, out, sizeof out, &position, WORLD);
	pass(position, MPI_PACKED, 1, mixed);
	pass(1, mixed, position, MPI_PACKED);
	MPI_Type_free(&mixed);
	for (int i = 0; i < 4; i++) { /* one handle, with another meaning each time */
		MPI_Datatype basic = i % 2 ? MPI_INT : MPI_FLOAT;
		MPI_Type_contiguous(2, basic, &type);
		type = committed(type);
		pass(1, type, 2, basic);
		MPI_Type_free(&type);
	}
	MPI_Gather(rank ? (void *)out : MPI_IN_PLACE, 1, rank ? MPI_INT : MPI_FLOAT, in, 1, rank ? MPI_FLOAT : MPI_INT, 0, WORLD);
	MPI_Allreduce(out, in, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	wrong = !strcmp(argv[2], "wrong");
	other = wrong ? MPI_FLOAT : MPI_INT;
#define CHOSEN(name) (!strcmp(argv[1], name) || !strcmp(argv[1], "all"))
	if (CHOSEN("messages")) messages();
	if (CHOSEN("collectives")) collectives();
	if (CHOSEN("others")) derived(), windows(), lookalikes();
	if (CHOSEN("truncated")) pass(4, MPI_DOUBLE, 4, wrong ? MPI_INT : MPI_DOUBLE);
	if (CHOSEN("broadcast")) MPI_Bcast(out, 4, wrong && rank ? MPI_INT : MPI_DOUBLE, 0, WORLD);
	if (CHOSEN("operation")) MPI_Allreduce(out, in, 1, wrong ? MPI_DOUBLE : MPI_INT, MPI_BXOR, WORLD);
	MPI_Finalize();
	return 0;
}
