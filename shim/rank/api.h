/* What the preloaded library and the shim know of each other. */
#ifndef MPITRACE_API_H
#define MPITRACE_API_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Runs in a signal handler. A signal that is not fatal goes on to the program's own handler. */
typedef void signal_observer(const siginfo_t *info, const ucontext_t *context, bool fatal);

struct preload {
	int entries;       /* how many C entry points; both sides must come from one call table */
	void *const *next; /* for each entry, the function that it stands in front of */
	void *(*find)(const char *name); /* a symbol of the MPI library, or NULL */
	void (*offer_tracer)(pid_t);     /* names a tracer to Yama, unless the program has named its own */
	void (*watch_signals)(signal_observer *);
};

/* Returns the line that called a binding of func, or else the fallback. */
typedef uintptr_t site_function(unsigned func, uintptr_t fallback);

struct shim {
	void *const *wrappers;        /* by entry */
	site_function **fortran_site; /* set by the preload once Fortran is in use */
};

/* Returns NULL, with the reason in why, if the rank must run untraced. */
typedef const struct shim *attach_function(const struct preload *preload, const char **why);

#endif
