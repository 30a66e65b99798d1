/* The programs here say what their trace must hold. A comment "want RANKS: FACT=VALUE ...; ..." is
 * about the calls made on its line: see internal/test/acceptance/matrix/facts_test.go.
 * -DLARGE_COUNTS turns WIDE calls into their _c forms, and -DPERSISTENT adds those collectives. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef LARGE_COUNTS
#define WIDE(name) MPI_##name##_c
typedef MPI_Count count_t;
typedef MPI_Aint offset_t;
#else
#define WIDE(name) MPI_##name
typedef int count_t;
typedef int offset_t;
#endif

#define WORLD MPI_COMM_WORLD
#define CHECK(ok) ((ok) ? (void)0 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #ok), exit(1)))

static int me;

static inline void begin(int ranks) {
	int size;
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(WORLD, &me);
	MPI_Comm_size(WORLD, &size);
	CHECK(size == ranks);
}

static inline void finish(MPI_Request *request) { MPI_Wait(request, MPI_STATUS_IGNORE); }

static inline void run_once(MPI_Request *persistent) {
	MPI_Start(persistent);
	finish(persistent);
	MPI_Request_free(persistent);
}

#ifdef PERSISTENT
#define PERSISTENT_FORM(name, ...) WIDE(name##_init)(__VA_ARGS__, MPI_INFO_NULL, &form), run_once(&form)
#else
#define PERSISTENT_FORM(...)
#endif

/* ALL_FORMS makes a collective as a blocking, a non-blocking and a persistent call. */
#define ALL_FORMS(name, nonblocking, ...)      \
	do {                                       \
		MPI_Request form;                      \
		WIDE(name)(__VA_ARGS__);               \
		WIDE(nonblocking)(__VA_ARGS__, &form); \
		finish(&form);                         \
		PERSISTENT_FORM(name, __VA_ARGS__);    \
	} while (0)
