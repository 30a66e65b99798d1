#define _GNU_SOURCE
#include "abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

struct abi mt_abi;
struct queries mt_queries;

static const struct abi open_mpi = {
	.family = OPEN_MPI, .name = "openmpi", .handle_mask = UINTPTR_MAX, .in_place = 1, .status_ignore = 0,
	.any_source = -1, .any_tag = -1, .proc_null = -2, .root = -4,
	.status_size = 24, .status_source = 0, .status_tag = 4,
	.thread_levels = {0, 1, 2, 3}, .lock_exclusive = 1, .order_c = 0, .order_fortran = 1,
	.cart = 1, .graph = 2, .dist_graph = 3, .err_truncate = 15, .tag_ub = 0,
	.lock_shared = 2, .modes = {1, 8, 4, 2, 16},
};

static const struct abi mpich = {
	.family = MPICH, .name = "mpich", .handle_mask = UINT32_MAX, .in_place = UINTPTR_MAX, .status_ignore = 1,
	.any_source = -2, .any_tag = -1, .proc_null = -1, .root = -3,
	.status_size = 20, .status_source = 8, .status_tag = 12,
	.comm_world = 0x44000000, .comm_self = 0x44000001, .comm_null = 0x04000000, .group_null = 0x08000000, .byte = 0x4c00010d,
	.request_null = 0x2c000000, .type_null = 0x0c000000, .op_null = 0x18000000, .win_null = 0x20000000, .group_empty = 0x48000000,
	.ops = {0x58000001, 0x58000002, 0x58000003, 0x58000004, 0x58000005, 0x58000006, 0x58000007,
		0x58000008, 0x58000009, 0x5800000a, 0x5800000b, 0x5800000c, 0x5800000d, 0x5800000e},
	.thread_levels = {0, 1, 2, 3}, .lock_exclusive = 234, .order_c = 56, .order_fortran = 57,
	.cart = 2, .graph = 1, .dist_graph = 3, .err_truncate = 14, .tag_ub = 0x64400001,
	.lock_shared = 235, .modes = {1024, 2048, 4096, 8192, 16384},
};

static const struct abi standard = {
	.family = STANDARD_ABI, .name = "standard", .handle_mask = UINTPTR_MAX, .in_place = 1, .status_ignore = 0,
	.any_source = -1, .any_tag = -2, .proc_null = -3, .root = -4,
	.status_size = 32, .status_source = 0, .status_tag = 4,
	.comm_world = 0x101, .comm_self = 0x102, .comm_null = 0x100, .group_null = 0x108, .byte = 0x247,
	.request_null = 0x180, .type_null = 0x200, .op_null = 0x20, .win_null = 0x110, .file_null = 0x118, .group_empty = 0x109,
	.ops = {0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39, 0x3c, 0x3d},
	.thread_levels = {0, 1024, 2048, 4096}, .lock_exclusive = 301, .order_c = 12, .order_fortran = 15,
	.cart = 211, .graph = 212, .dist_graph = 213, .err_truncate = 15, .tag_ub = 501,
	.lock_shared = 302, .modes = {1024, 8192, 4096, 2048, 16384},
};

static const char *const op_names[PREDEFINED_OPS] = {"max", "min", "sum", "prod", "land", "band", "lor",
						     "bor", "lxor", "bxor", "minloc", "maxloc", "replace", "no_op"};

/* Open MPI's handles are addresses of objects, which an executable may hold its own copies of. */
static word open_mpi_object(void *(*find)(const char *), const char *kind, const char *name) {
	char symbol[64];
	snprintf(symbol, sizeof symbol, "ompi_%s%s", kind, name);
	void *object = dlsym(RTLD_DEFAULT, symbol);
	return (word)(object ? object : find(symbol));
}

static void use_open_mpi(void *(*find)(const char *)) {
	mt_abi = open_mpi;
	mt_abi.comm_world = open_mpi_object(find, "mpi_comm_", "world");
	mt_abi.comm_self = open_mpi_object(find, "mpi_comm_", "self");
	mt_abi.comm_null = open_mpi_object(find, "mpi_comm_", "null");
	mt_abi.group_null = open_mpi_object(find, "mpi_group_", "null");
	mt_abi.request_null = open_mpi_object(find, "request_", "null");
	mt_abi.type_null = open_mpi_object(find, "mpi_datatype_", "null");
	mt_abi.op_null = open_mpi_object(find, "mpi_op_", "null");
	mt_abi.win_null = open_mpi_object(find, "mpi_win_", "null");
	mt_abi.file_null = open_mpi_object(find, "mpi_file_", "null");
	mt_abi.group_empty = open_mpi_object(find, "mpi_group_", "empty");
	mt_abi.byte = open_mpi_object(find, "mpi_", "byte");
	for (int i = 0; i < PREDEFINED_OPS; i++) mt_abi.ops[i] = open_mpi_object(find, "mpi_op_", op_names[i]);
}

/* Whether the object that defines the MPI functions also defines the name. A library that
 * translates one ABI to another has the other's symbols nearby, and must not be taken for it. */
static bool library_defines(void *(*find)(const char *), const char *name) {
	Dl_info library, owner;
	void *symbol = find(name);
	return symbol && dladdr(symbol, &owner) && dladdr((void *)mt_queries.Comm_rank, &library) && owner.dli_fbase == library.dli_fbase;
}

/* Whether the program's calls reach the library with their arguments unchanged. A layer that
 * defines the MPI names in front of it is a profiler if it links to it, as the program does. One
 * that has opened it in private, or has handles of its own, translates. */
static bool is_called_directly(void *(*find)(const char *), const char *proof) {
	if (find("MPI_COMM_WORLD")) return false; /* a macro in every known ABI */
	if (library_defines(find, "MPI_Init") || dlsym(RTLD_DEFAULT, proof)) return true;
	Dl_info front;
	void *layer = dladdr(find("MPI_Init"), &front) ? dlopen(front.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	bool linked = layer && dlsym(layer, proof);
	if (layer) dlclose(layer);
	return linked;
}

static bool proves(void *(*find)(const char *), const char *proof) { return library_defines(find, proof) && is_called_directly(find, proof); }

/* Native libraries have these functions too, beside the conversions to Fortran. */
static bool is_standard_abi(void *(*find)(const char *)) {
	int major = 0, minor = 0;
	if (!proves(find, "PMPI_Abi_get_version") || !library_defines(find, "PMPI_Comm_fromint") || library_defines(find, "PMPI_File_c2f")) return false;
	return !((int (*)(int *, int *))find("PMPI_Abi_get_version"))(&major, &minor) && major == 1;
}

/* The proof of an ABI is a symbol that its mpi.h puts into programs, and no other's does. The
 * version text is none, since a layer passes on that of the library below it. Until there is proof
 * nothing is called: a layer may load its library only in MPI_Init. */
bool mt_detect_abi(void *(*find)(const char *name), char version[VERSION_TEXT_SIZE]) {
#define FIND(name) mt_queries.name = (mpi_function *)find("PMPI_" #name);
#define REQUIRE(name) FIND(name) if (!mt_queries.name) return false;
	QUERIES(REQUIRE) OPTIONAL_QUERIES(FIND)
	if (is_standard_abi(find))
		mt_abi = standard;
	else if (proves(find, "ompi_mpi_comm_world") && mt_queries.Type_f2c)
		use_open_mpi(find);
	else if (proves(find, "MPIR_Dup_fn") && library_defines(find, "MPI_F_STATUS_IGNORE"))
		mt_abi = mpich;
	else
		return false;
	int length;
	if (QUERY(Get_library_version, version, &length)) return false;
	/* A descendant of MPICH that has left its ABI may still have that symbol. */
	return mt_abi.family != MPICH || strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel(R) MPI");
}

/* Asking the library about a handle that is no datatype would end the job. */
bool mt_is_predefined_type(word type) {
	enum { OPEN_MPI_PREDEFINED = 74, MPICH_PAIRS = 5 };
	switch (mt_abi.family) {
	case MPICH: return (type >> 24 == 0x4c && (type & 0xff00)) || type - 0x8c000000 < MPICH_PAIRS;
	case STANDARD_ABI: return type > 0x200 && type < 0x300;
	case OPEN_MPI:
		for (int i = 1; type && i < OPEN_MPI_PREDEFINED; i++)
			if (((word(*)(int))(void (*)(void))mt_queries.Type_f2c)(i) == type) return true;
	}
	return false;
}
