/* Starts the Go runtime, which loading this library does not do: see runtime.ld. */
#include <pthread.h>
#include <stddef.h>

/* It is weak because cgo also links this file without the script. */
extern void (*const mt_go_constructor)(int argc, char **argv) __attribute__((weak, visibility("hidden")));
int mpitraceAwaitGo(void);

/* Go looks for its environment after the arguments, and for the auxiliary vector after that. Both
 * are empty, so the job's GOMEMLIMIT or GODEBUG mean nothing to it. */
static void construct(void) {
	static char *arguments[5] = {"mpitrace"};
	mt_go_constructor(1, arguments);
}

/* There is no way back: the process gains threads, signal handlers and 1.5 GiB of address space.
 * Returns the number of goroutines, once Go code can be called. */
__attribute__((visibility("default"))) int mpitrace_start_go(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, construct);
	return mpitraceAwaitGo();
}
