/* Linked with shim/rank/abi.c: checks the descriptor that it picks against this library's mpi.h. */
#define _GNU_SOURCE
#include "common.h"
#include <dlfcn.h>

#undef MPICH /* mpi.h and abi.h both name the family */
#undef OPEN_MPI
#include "../../shim/rank/abi.h"

#define HANDLE(h) ((word)(h) & mt_abi.handle_mask)

static void *find(const char *name) { return dlsym(RTLD_NEXT, name); }

static void check_handles(void) {
	MPI_Op ops[PREDEFINED_OPS] = {MPI_MAX, MPI_MIN,  MPI_SUM,  MPI_PROD,   MPI_LAND,   MPI_BAND,    MPI_LOR,
	                              MPI_BOR, MPI_LXOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP};
	size_t width = mt_abi.handle_mask == UINT32_MAX ? 4 : sizeof(word);
	CHECK(sizeof(MPI_Comm) == width && sizeof(MPI_Datatype) == width && sizeof(MPI_Request) == width);
	CHECK(sizeof(MPI_Win) == width && sizeof(MPI_Message) == width && sizeof(MPI_Group) == width);
	CHECK(sizeof(MPI_File) == sizeof(word) && sizeof(MPI_Count) == 8);
	CHECK(mt_abi.comm_world == HANDLE(MPI_COMM_WORLD) && mt_abi.comm_self == HANDLE(MPI_COMM_SELF));
	CHECK(mt_abi.comm_null == HANDLE(MPI_COMM_NULL) && mt_abi.group_null == HANDLE(MPI_GROUP_NULL));
	CHECK(mt_abi.request_null == HANDLE(MPI_REQUEST_NULL) && mt_abi.type_null == HANDLE(MPI_DATATYPE_NULL));
	CHECK(mt_abi.op_null == HANDLE(MPI_OP_NULL) && mt_abi.win_null == HANDLE(MPI_WIN_NULL) && mt_abi.file_null == (word)MPI_FILE_NULL);
	CHECK(mt_abi.byte == HANDLE(MPI_BYTE) && mt_abi.group_empty == HANDLE(MPI_GROUP_EMPTY));
	for (int i = 0; i < PREDEFINED_OPS; i++) CHECK(mt_abi.ops[i] == HANDLE(ops[i]));
}

static void check_constants(void) {
	int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
	for (int i = 0; i < 4; i++) CHECK(mt_abi.thread_levels[i] == levels[i]);
	CHECK(mt_abi.in_place == (word)MPI_IN_PLACE);
	CHECK(mt_abi.status_ignore == (word)MPI_STATUS_IGNORE && mt_abi.status_ignore == (word)MPI_STATUSES_IGNORE);
	CHECK(mt_abi.any_source == MPI_ANY_SOURCE && mt_abi.any_tag == MPI_ANY_TAG);
	CHECK(mt_abi.proc_null == MPI_PROC_NULL && mt_abi.root == MPI_ROOT && MPI_UNDEFINED_RANK == MPI_UNDEFINED);
	CHECK(mt_abi.status_size == sizeof(MPI_Status) && sizeof(MPI_Status) <= MAX_STATUS_SIZE);
	CHECK(mt_abi.status_source == offsetof(MPI_Status, MPI_SOURCE) && mt_abi.status_tag == offsetof(MPI_Status, MPI_TAG));
	CHECK(mt_abi.lock_shared == MPI_LOCK_SHARED && mt_abi.modes.nocheck == MPI_MODE_NOCHECK && mt_abi.modes.nostore == MPI_MODE_NOSTORE);
	CHECK(mt_abi.modes.noput == MPI_MODE_NOPUT && mt_abi.modes.noprecede == MPI_MODE_NOPRECEDE && mt_abi.modes.nosucceed == MPI_MODE_NOSUCCEED);
	CHECK(mt_abi.lock_exclusive == MPI_LOCK_EXCLUSIVE && mt_abi.order_c == MPI_ORDER_C && mt_abi.order_fortran == MPI_ORDER_FORTRAN);
	CHECK(mt_abi.cart == MPI_CART && mt_abi.graph == MPI_GRAPH && mt_abi.dist_graph == MPI_DIST_GRAPH);
	CHECK(mt_abi.err_truncate == MPI_ERR_TRUNCATE && MPI_MAX_LIBRARY_VERSION_STRING <= VERSION_TEXT_SIZE);
}

#define PREDEFINED(type) CHECK(mt_is_predefined_type(HANDLE(MPI_##type)))

static void check_datatypes(void) {
	PREDEFINED(CHAR), PREDEFINED(SIGNED_CHAR), PREDEFINED(UNSIGNED_CHAR), PREDEFINED(WCHAR), PREDEFINED(BYTE);
	PREDEFINED(SHORT), PREDEFINED(UNSIGNED_SHORT), PREDEFINED(INT), PREDEFINED(UNSIGNED), PREDEFINED(LONG);
	PREDEFINED(UNSIGNED_LONG), PREDEFINED(LONG_LONG), PREDEFINED(UNSIGNED_LONG_LONG), PREDEFINED(PACKED);
	PREDEFINED(FLOAT), PREDEFINED(DOUBLE), PREDEFINED(LONG_DOUBLE), PREDEFINED(C_BOOL), PREDEFINED(CXX_BOOL);
	PREDEFINED(INT8_T), PREDEFINED(INT16_T), PREDEFINED(INT32_T), PREDEFINED(INT64_T);
	PREDEFINED(UINT8_T), PREDEFINED(UINT16_T), PREDEFINED(UINT32_T), PREDEFINED(UINT64_T);
	PREDEFINED(AINT), PREDEFINED(OFFSET), PREDEFINED(COUNT);
	PREDEFINED(C_FLOAT_COMPLEX), PREDEFINED(C_DOUBLE_COMPLEX), PREDEFINED(C_LONG_DOUBLE_COMPLEX);
	PREDEFINED(CXX_FLOAT_COMPLEX), PREDEFINED(CXX_DOUBLE_COMPLEX), PREDEFINED(CXX_LONG_DOUBLE_COMPLEX);
	PREDEFINED(FLOAT_INT), PREDEFINED(DOUBLE_INT), PREDEFINED(LONG_INT), PREDEFINED(SHORT_INT), PREDEFINED(2INT);
	PREDEFINED(LONG_DOUBLE_INT), PREDEFINED(2REAL), PREDEFINED(2DOUBLE_PRECISION), PREDEFINED(2INTEGER);
	PREDEFINED(CHARACTER), PREDEFINED(LOGICAL), PREDEFINED(INTEGER), PREDEFINED(REAL), PREDEFINED(DOUBLE_PRECISION);
	PREDEFINED(COMPLEX), PREDEFINED(DOUBLE_COMPLEX), PREDEFINED(COMPLEX8), PREDEFINED(COMPLEX16);
	PREDEFINED(INTEGER1), PREDEFINED(INTEGER2), PREDEFINED(INTEGER4), PREDEFINED(INTEGER8), PREDEFINED(REAL4), PREDEFINED(REAL8);
	CHECK(!mt_is_predefined_type(HANDLE(MPI_DATATYPE_NULL)) && !mt_is_predefined_type(HANDLE(MPI_COMM_WORLD)));
	CHECK(!mt_is_predefined_type(0));
}

int main(void) {
	static char version[VERSION_TEXT_SIZE];
	CHECK(mt_detect_abi(find, version));
	begin(1);
	check_handles();
	check_constants();
	check_datatypes();
	return MPI_Finalize();
}
