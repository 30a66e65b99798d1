/* With LAYER, a library that has an ABI of its own and translates it for MPICH, which it opens in
 * private. Without, a program on it. Its handles are 64 bits wide.
 *
 * With COMPLETE it is like MPItrampoline: it defines PMPI names, MPI_F_STATUS_IGNORE and handles
 * that are variables, and passes on the version text. Otherwise it defines only what the program calls. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef long handle;
#define WORLD 0x1234567800000001

#ifdef LAYER
static void *mpich;
#define BELOW(name, ...) ((int (*)())dlsym(mpich, "PMPI_" #name))(__VA_ARGS__)

__attribute__((constructor)) static void open_mpich(void) { mpich = dlopen(getenv("LAYER_BELOW"), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND); }

int MPI_Init(int *argc, char ***argv) { return BELOW(Init, argc, argv); }
int MPI_Finalize(void) { return BELOW(Finalize, 0); }
int MPI_Barrier(handle comm) { return comm == WORLD ? BELOW(Barrier, 0x44000000) : 1; }

#ifdef COMPLETE
handle MPI_COMM_WORLD = WORLD;
int *MPI_F_STATUS_IGNORE;
int PMPI_Get_library_version(char *text, int *length) { return BELOW(Get_library_version, text, length); }

/* The program calls none of these, and a tracer can't know how to. */
#define UNUSED(name) void PMPI_##name(void) { abort(); }
UNUSED(Query_thread) UNUSED(Error_class) UNUSED(Comm_get_parent) UNUSED(Comm_rank) UNUSED(Comm_test_inter) UNUSED(Comm_group)
UNUSED(Comm_remote_group) UNUSED(Group_size) UNUSED(Group_rank) UNUSED(Group_translate_ranks) UNUSED(Group_free) UNUSED(Topo_test)
UNUSED(Cartdim_get) UNUSED(Cart_shift) UNUSED(Graph_neighbors_count) UNUSED(Graph_neighbors) UNUSED(Dist_graph_neighbors_count)
UNUSED(Dist_graph_neighbors) UNUSED(Type_size_x) UNUSED(Type_get_extent_x) UNUSED(Type_get_true_extent_x) UNUSED(Get_elements_x)
UNUSED(Test_cancelled) UNUSED(File_c2f)
#endif

#else
int MPI_Init(int *argc, char ***argv), MPI_Finalize(void), MPI_Barrier(handle comm);

int main(void) {
	MPI_Init(NULL, NULL);
	printf("barrier: %d\n", MPI_Barrier(WORLD));
	return MPI_Finalize();
}
#endif
