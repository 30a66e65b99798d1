/* What differs between MPI libraries. The shim includes no mpi.h: arguments pass as machine words. */
#ifndef MPITRACE_ABI_H
#define MPITRACE_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t word;

/* Extra arguments do no harm in the calling conventions of x86-64 and arm64, and no MPI call
 * takes a floating-point value, so one type serves for all. */
typedef int mpi_function(word, word, word, word, word, word, word, word, word, word, word, word, word);

enum family { OPEN_MPI, MPICH, STANDARD_ABI };
enum { PREDEFINED_OPS = 14, MPI_UNDEFINED_RANK = -32766, MAX_STATUS_SIZE = 32 };

struct abi {
	enum family family;
	const char *name;
	word handle_mask; /* of all handles but files, which are pointers everywhere */
	word in_place, status_ignore;
	int any_source, any_tag, proc_null, root;
	int status_size, status_source, status_tag; /* in bytes */
	word comm_world, comm_self, comm_null, group_null, byte;
	word request_null, type_null, op_null, win_null, file_null, group_empty;
	word ops[PREDEFINED_OPS];
	int thread_levels[4], lock_exclusive, order_c, order_fortran, cart, graph, dist_graph, err_truncate, tag_ub;
	int lock_shared;
	struct {
		int nocheck, nostore, noput, noprecede, nosucceed;
	} modes;
};

extern struct abi mt_abi;

/* The library's local queries. Those that it may lack are NULL. */
#define QUERIES(X)                                                                                                      \
	X(Get_library_version) X(Query_thread) X(Error_class) X(Comm_get_parent) X(Comm_rank) X(Comm_test_inter)           \
	X(Comm_group) X(Comm_remote_group) X(Group_size) X(Group_rank) X(Group_translate_ranks) X(Group_free) X(Topo_test) \
	X(Cartdim_get) X(Cart_shift) X(Graph_neighbors_count) X(Graph_neighbors) X(Dist_graph_neighbors_count)             \
	X(Dist_graph_neighbors) X(Type_size_x) X(Type_get_extent_x) X(Type_get_true_extent_x) X(Get_elements_x)            \
	X(Test_cancelled) X(Test) X(Request_free) X(Request_get_status)
#define OPTIONAL_QUERIES(X) X(Group_from_session_pset) X(Type_f2c) X(Type_get_name) X(Request_get_status_all) X(Error_string) X(Comm_get_attr) X(Win_get_group)

extern struct queries {
#define FIELD(name) mpi_function *name;
	QUERIES(FIELD) OPTIONAL_QUERIES(FIELD)
#undef FIELD
} mt_queries;

#define QUERY(name, ...) QUERY_PADDED(mt_queries.name, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define QUERY_PADDED(f, a, b, c, d, e, g, h, ...) \
	f((word)(a), (word)(b), (word)(c), (word)(d), (word)(e), (word)(g), (word)(h), 0, 0, 0, 0, 0, 0)

/* Fills mt_abi and mt_queries, and the library's version text. Returns false for an unknown library. */
enum { VERSION_TEXT_SIZE = 8192 };
bool mt_detect_abi(void *(*find)(const char *name), char version[VERSION_TEXT_SIZE]);

bool mt_is_predefined_type(word type);

/* Element i of an array of handles. */
static inline word handle_at(word array, size_t i) {
	return mt_abi.handle_mask == UINT32_MAX ? ((const uint32_t *)array)[i] : ((const word *)array)[i];
}

#endif
