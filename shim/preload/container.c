/* A container may neither see this library nor be able to load it. So Apptainer loses it, and starts
 * over through "mpitrace container", which brings it in safely. */
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "../rank/setting.h"

/* In place, since a Go program does not read its variables through environ. */
static bool leave_preloads(void) {
	static const char separators[] = ": ";
	Dl_info self;
	char *list = getenv("LD_PRELOAD");
	if (!list || !dladdr(separators, &self)) return false;
	bool found = false;
	for (char *at = list; *at;) {
		size_t length = strcspn(at, separators);
		char *next = at + length + strspn(at + length, separators);
		if (length == strlen(self.dli_fname) && !strncmp(at, self.dli_fname, length)) {
			memmove(at, next, strlen(next) + 1);
			found = true;
		} else {
			at = next;
		}
	}
	return found;
}

/* Every program in Go that a preload can reach exports this. */
extern void crosscall2(void) __attribute__((weak, visibility("default")));

/* The name is not enough, since a solver may well be called "singularity". */
static bool is_container_runtime(void) {
	const char *name = program_invocation_short_name;
	return crosscall2 && (!strcmp(name, "apptainer") || !strcmp(name, "singularity"));
}

__attribute__((constructor)) static void divert_container_runtime(int argc, char **argv) {
	if (!is_container_runtime() || !leave_preloads()) return;
	char mpitrace[PATH_MAX], **words = calloc(argc + 4, sizeof *words);
	if (words && read_setting(getenv(RECORDING_VARIABLE), "agent", mpitrace, sizeof mpitrace)) {
		memcpy(words, (const char *[]){mpitrace, "container", "--", (const char *)getauxval(AT_EXECFN)}, 4 * sizeof *words);
		memcpy(words + 4, argv + 1, (argc - 1) * sizeof *words);
		execv(mpitrace, words);
		dprintf(STDERR_FILENO, "mpitrace: warning: the container runs untraced: %s: %s\n", mpitrace, strerror(errno));
	}
	free(words);
}
