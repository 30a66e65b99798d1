/* The wrappers, two for each function: MPI_x goes on to the next MPI_x, so that other tools still
 * see it, and PMPI_x to the next PMPI_x. Whichever is called first records the call. */
#include "record.h"

#include "calls.h"

#define DEFINE(entry, wrapper, name, body, params, ...)                                         \
	static int wrapper params {                                                             \
		word a[] = {__VA_ARGS__};                                                       \
		return body(&call_##name, mt.next[entry], (word)__builtin_return_address(0), a); \
	}
#define WRAPPER(func, name, body, params, ...)                           \
	DEFINE(2 * func, wrap_##name, name, body, params, __VA_ARGS__) \
	DEFINE(2 * func + 1, wrap_P##name, name, body, params, __VA_ARGS__)
#include "wrappers.h"
#undef WRAPPER

void *const mt_wrappers[] = {
#define WRAPPER(func, name, ...) [2 * func] = (void *)wrap_##name, [2 * func + 1] = (void *)wrap_P##name,
#include "wrappers.h"
};

const int mt_entries = sizeof mt_wrappers / sizeof *mt_wrappers;

_Static_assert(sizeof mt_wrappers / sizeof *mt_wrappers <= 2 * MT_MAX_FUNCS, "raise MT_MAX_FUNCS");
