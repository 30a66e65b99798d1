/* The libraries' own calls that make handles. None is wrapped, and each may return a freed handle anew. */
#include "extensions.h"

#include "imports.h"

#define BINDINGS "/libmpi" /* they import every call, whether or not the program makes it */

static const struct {
	unsigned kind;
	const char *name, *skipped;
} makers[] = {
	{MT_COMMUNICATOR, "MPIX_Comm_shrink", BINDINGS},
	{MT_COMMUNICATOR, "MPIX_Comm_ishrink", BINDINGS},
	{MT_COMMUNICATOR, "MPIX_Stream_comm_create", BINDINGS},
	{MT_COMMUNICATOR, "MPIX_Threadcomm_init", BINDINGS},
	{MT_HANDLE_GROUP, "MPIX_Comm_failure_get_acked", BINDINGS},
	{MT_HANDLE_GROUP, "MPIX_Comm_get_failed", BINDINGS},
	{MT_HANDLE_OP, "MPIX_Op_create_x", NULL}, /* a binding may make it in place of MPI_Op_create */
};

bool mt_may_be_made_unseen(unsigned kind) {
	enum { UNASKED, NO, YES };
	static uint8_t answers[sizeof makers / sizeof *makers];
	for (size_t i = 0; i < sizeof answers; i++) {
		if (makers[i].kind != kind) continue;
		if (LOAD(answers[i]) == UNASKED) PUBLISH(answers[i], mt_is_imported(makers[i].name, makers[i].skipped) ? YES : NO);
		if (LOAD(answers[i]) == YES) return true;
	}
	return false;
}
