/* Makes handles in the way that its argument names. A comment marks each line that a report names. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type) { (void)in, (void)inout, (void)count, (void)type; }

static int data[8];

struct handles {
	MPI_Comm comm;
	MPI_Group group;
	MPI_Datatype type;
	MPI_Op op;
	MPI_Request request;
	MPI_Win window;
	MPI_File file;
};

static void make(struct handles *h) {
	MPI_Comm_dup(MPI_COMM_WORLD, &h->comm);                    // communicator
	MPI_Comm_group(MPI_COMM_WORLD, &h->group);                 // group
	MPI_Type_vector(2, 1, 2, MPI_INT, &h->type);               // datatype
	MPI_Op_create(keep_first, 0, &h->op);                      // operation
	MPI_Send_init(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &h->request); // request
	MPI_Win_create(data, sizeof data, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &h->window); // window
	MPI_File_open(MPI_COMM_WORLD, "field.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &h->file); // file
	MPI_Type_commit(&h->type);
	MPI_File_set_view(h->file, 0, MPI_INT, h->type, "native", MPI_INFO_NULL);
	MPI_File_write_all(h->file, data, 2, MPI_INT, MPI_STATUS_IGNORE);
}

static void free_those(struct handles *h, const char *kinds) {
	if (strchr(kinds, 'f')) MPI_File_close(&h->file);
	if (strchr(kinds, 'w')) MPI_Win_free(&h->window);
	if (strchr(kinds, 'r')) MPI_Request_free(&h->request);
	if (strchr(kinds, 'o')) MPI_Op_free(&h->op);
	if (strchr(kinds, 't')) MPI_Type_free(&h->type);
	if (strchr(kinds, 'g')) MPI_Group_free(&h->group);
	if (strchr(kinds, 'c')) MPI_Comm_free(&h->comm);
}

static MPI_Request listener = MPI_REQUEST_NULL;

static int free_all(MPI_Comm comm, int key, void *handles, void *state) {
	(void)comm, (void)key, (void)state;
	free_those(handles, "fwrotgc");
	if (comm == MPI_COMM_SELF) {
		MPI_Cancel(&listener);
		MPI_Wait(&listener, MPI_STATUS_IGNORE);
	}
	return MPI_SUCCESS;
}

/* The compiler makes this a jump, so the call seems to come from the library. */
__attribute__((optimize("O2"))) static int free_group(MPI_Comm comm, int key, void *group, void *state) {
	(void)comm, (void)key, (void)state;
	return MPI_Group_free(group);
}

static void attach(MPI_Comm comm, MPI_Comm_delete_attr_function *delete, void *value) {
	int key;
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete, &key, NULL);
	MPI_Comm_set_attr(comm, key, value);
}

static void free_in_callbacks(void) {
	static struct handles of_owner, of_self;
	static MPI_Group group;
	MPI_Comm owner;
	MPI_Comm_dup(MPI_COMM_WORLD, &owner);
	make(&of_owner);
	make(&of_self);
	MPI_Comm_group(owner, &group);
	attach(owner, free_all, &of_owner);
	attach(owner, free_group, &group);
	attach(MPI_COMM_SELF, free_all, &of_self);
	MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &listener);
	MPI_Comm_free(&owner);
}

/* These calls return a constant, or a handle that the program has already. */
static void share_handles(void) {
	MPI_Group first, second, empty;
	MPI_Comm_group(MPI_COMM_WORLD, &first);
	MPI_Comm_group(MPI_COMM_WORLD, &second);
	MPI_Group_difference(first, second, &empty);
	MPI_Group_free(&first);
	MPI_Group_free(&second);
	MPI_Comm none;
	MPI_Comm_split(MPI_COMM_WORLD, MPI_UNDEFINED, 0, &none);
	MPI_Datatype inner, outer, again, real;
	MPI_Aint address;
	MPI_Type_contiguous(2, MPI_INT, &inner);
	MPI_Type_contiguous(2, inner, &outer);
	MPI_Type_get_contents(outer, 1, 0, 1, data, &address, &again);
	MPI_Type_free(&again);
	MPI_Type_commit(&inner);
	MPI_Type_free(&inner);
	MPI_Type_free(&outer);
	MPI_Type_create_f90_real(6, 30, &real);
}

/* More than a rank keeps records of. */
static void make_many_and_free_them(void) {
	enum { MANY = 20000 };
	static MPI_Datatype types[MANY];
	for (int i = 0; i < MANY; i++) {
		MPI_Type_contiguous(2, MPI_INT, &types[i]);
		MPI_Barrier(MPI_COMM_SELF);
	}
	for (int i = 0; i < MANY; i++) MPI_Type_free(&types[i]);
}

static void keep_a_cache(void) {
	enum { KEPT = 300 };
	static MPI_Comm cache[KEPT];
	for (int step = 0; step < 10 * KEPT; step++) {
		if (step < KEPT) MPI_Comm_dup(MPI_COMM_SELF, &cache[step]); // cache
		MPI_Barrier(cache[step % KEPT]);
	}
}

/* Each step gets the same group twice, and gives back one. */
static void grow(int steps, int pause) {
	for (int step = 0; step < steps && access("stop", F_OK); step++) {
		MPI_Group kept, borrowed;
		MPI_Comm_group(MPI_COMM_WORLD, &borrowed);
		MPI_Comm_group(MPI_COMM_WORLD, &kept); // grows
		MPI_Group_free(&borrowed);
		MPI_Barrier(MPI_COMM_SELF);
		if (pause) usleep(pause);
	}
}

static void exhaust_requests(void) {
	for (MPI_Request request;;) MPI_Irecv(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request); // requests
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	struct handles h;
	if (!strcmp(argv[1], "frees")) {
		make(&h);
		free_those(&h, argv[2]);
	} else if (!strcmp(argv[1], "tidy")) {
		free_in_callbacks();
		share_handles();
		make_many_and_free_them();
	} else if (!strcmp(argv[1], "cache")) {
		keep_a_cache();
	} else if (!strcmp(argv[1], "grows")) {
		grow(atoi(argv[2]), atoi(argv[3]));
	} else if (!strcmp(argv[1], "refused")) {
		MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
		while (!MPI_Comm_dup(MPI_COMM_SELF, &h.comm)) continue; // refused
		return 1;
	} else {
		exhaust_requests();
	}
	return MPI_Finalize();
}
