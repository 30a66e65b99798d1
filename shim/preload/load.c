/* Loads the shim, which lies beside this library. */
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "../rank/setting.h"

/* AddressSanitizer aborts a program whose first library is not its own, unless it is told not to look.
 * It calls this before it is ready to check anything. */
__attribute__((no_sanitize_address, no_sanitize_thread)) const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* The command reads this variable too. Here it spares a user all of site mode, whatever is wrong with that. */
static bool has_opted_out(void) {
	const char *word = getenv("MPITRACE_ENABLED");
	return word && (!strcasecmp(word, "off") || !strcasecmp(word, "no") || !strcasecmp(word, "false") || !strcmp(word, "0"));
}

/* A serial stub of MPI has no profiling interface. */
bool may_record(void) { return getenv(RECORDING_VARIABLE) || (!has_opted_out() && find_next("PMPI_Comm_rank")); }

static attach_function *open_shim(const char **why) {
	static const char shim_name[] = "libmpitrace-shim.so";
	static char path[PATH_MAX + sizeof shim_name];
	Dl_info self;
	if (!dladdr(shim_name, &self) || !realpath(self.dli_fname, path)) {
		*why = "the folder of mpitrace's libraries can't be found";
		return NULL;
	}
	strcpy(strrchr(path, '/') + 1, shim_name);
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	attach_function *attach = library ? (attach_function *)dlsym(library, "mpitrace_attach") : NULL;
	if (!attach) *why = dlerror();
	return attach;
}

/* A stderr that is a broken pipe, or has reached "ulimit -f", answers a write with a fatal signal. */
static void warn_untraced(const char *why) {
	char host[HOST_NAME_MAX + 1] = "";
	gethostname(host, HOST_NAME_MAX);
	sigset_t fatal, before, pending;
	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &fatal, &before);
	sigpending(&pending);
	if (dprintf(STDERR_FILENO, "mpitrace: warning: %s (pid %d on %s) runs untraced: %s\n", program_invocation_short_name, getpid(), host, why) < 0) {
		if (sigismember(&pending, SIGPIPE)) sigdelset(&fatal, SIGPIPE);
		if (sigismember(&pending, SIGXFSZ)) sigdelset(&fatal, SIGXFSZ);
		sigtimedwait(&fatal, NULL, &(struct timespec){0});
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
}

const struct shim *load_shim(const struct preload *preload) {
	const char *why = NULL;
	attach_function *attach = open_shim(&why);
	const struct shim *shim = attach ? attach(preload, &why) : NULL;
	if (!shim && getenv(RECORDING_VARIABLE)) warn_untraced(why);
	return shim;
}
