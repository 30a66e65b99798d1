// Runs before Go does. A command line that holds a job splits here into the relay, which never
// reaches Go, and the recorder. A rank's agent splits from its anchor likewise.
#define _GNU_SOURCE
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "go_runtime.h"
#include "relay.h"

// TestTheRelayKnowsEverySwitch keeps this in step with the flags.
static bool takes_next_word(const char *flag) {
	if (flag[1] != '-')
		return strcmp(flag, "-o") == 0;
	return !strchr(flag, '=') && strcmp(flag, "--kill-on-stall") != 0 && strcmp(flag, "--check") != 0;
}

// The recorder judges the flags. This only finds the job, which must run even without a recorder.
static char **find_job(char **words, bool needs_dashes) {
	for (; *words && strcmp(*words, "--") != 0; words++) {
		if (**words != '-')
			return needs_dashes ? NULL : words;
		if (takes_next_word(*words) && words[1])
			words++;
	}
	return *words && words[1] ? words + 1 : NULL;
}

static bool is_agent(int argc, char **argv, const char *mode) {
	return argc == 3 && strcmp(argv[1], "agent") == 0 && strcmp(argv[2], mode) == 0;
}

__attribute__((constructor)) static void before_go(int argc, char **argv) {
	bool exec = argc > 1 && (strcmp(argv[1], "exec") == 0 || strcmp(argv[1], "container") == 0);
	char **job = argc > 1 ? find_job(argv + 1 + exec, !exec) : NULL;
	if (job)
		split_off_relay(argv, job);
	else if (is_agent(argc, argv, "listen"))
		split_off_anchor(argv);
	else if (is_agent(argc, argv, "configure") && limit_too_tight_for_go())
		_exit(1); // Go might leave a core file in the job's folder
	umask(umask(0) & ~S_IRWXU); // a job's mask must not lock us out of our own files
	prepare_go_runtime();
}
