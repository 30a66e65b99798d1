/* A stand-in for an MPI library with MPICH's ABI, whose ranks wait asleep, so that thousands fit on
 * one host. It sends no message, and no barrier ends. */
#pragma GCC diagnostic ignored "-Wunused-parameter" // the standard gives the parameters
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CALL(name, ...) int MPI_##name(__VA_ARGS__) __attribute__((alias("PMPI_" #name))); int PMPI_##name(__VA_ARGS__)
#define ABSENT(name) int PMPI_##name(void) { return 1; }

enum { COMM_NULL = 0x04000000, WORLD = 0x44000000, UNDEFINED = -32766 };

void *MPI_F_STATUS_IGNORE;
int MPIR_Dup_fn(void) { return 0; }

static int setting(const char *name) { return atoi(getenv(name)); }
static int answer(int *into, int value) { return *into = value, 0; }

CALL(Init, int *argc, char ***argv) { return 0; }
CALL(Barrier, int comm) { return pause(); }
CALL(Comm_rank, int comm, int *rank) { return answer(rank, comm == WORLD ? setting("PMI_RANK") : 0); }

int PMPI_Get_library_version(char *text, int *length) { return answer(length, (int)strlen(strcpy(text, "MPICH stand-in"))); }
int PMPI_Query_thread(int *level) { return answer(level, 0); }
int PMPI_Comm_get_parent(int *parent) { return answer(parent, COMM_NULL); }
int PMPI_Comm_test_inter(int comm, int *flag) { return answer(flag, 0); }
int PMPI_Topo_test(int comm, int *kind) { return answer(kind, UNDEFINED); }

/* A group has the handle of its communicator. */
int PMPI_Comm_group(int comm, int *group) { return answer(group, comm); }
int PMPI_Group_size(int group, int *size) { return answer(size, group == WORLD ? setting("PMI_SIZE") : 1); }
int PMPI_Group_rank(int group, int *rank) { return answer(rank, group == WORLD ? setting("PMI_RANK") : 0); }
int PMPI_Group_free(int *group) { return 0; }

int PMPI_Group_translate_ranks(int from, int count, const int *ranks, int to, int *translated) {
	for (int i = 0; i < count; i++) translated[i] = from == WORLD ? ranks[i] : setting("PMI_RANK");
	return 0;
}

ABSENT(Error_class) ABSENT(Comm_remote_group) ABSENT(Cartdim_get) ABSENT(Cart_shift) ABSENT(Graph_neighbors_count)
ABSENT(Graph_neighbors) ABSENT(Dist_graph_neighbors_count) ABSENT(Dist_graph_neighbors) ABSENT(Type_size_x)
ABSENT(Type_get_extent_x) ABSENT(Type_get_true_extent_x) ABSENT(Get_elements_x) ABSENT(Test_cancelled) ABSENT(Test)
ABSENT(Request_free) ABSENT(Request_get_status)
