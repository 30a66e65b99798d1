// Yama lets the process that a rank names trace it, and that one's descendants, but only while it
// lives. A rank that hangs can't name a killed agent's successor. So ranks name the anchor, the
// leader of the agent's session, which does nothing but remain the parent of every agent in turn.
#define _GNU_SOURCE
#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay.h"

enum { AGENT_SOCKET = 3 };

void split_off_anchor(char **argv) {
	if (getsid(0) != getpid() || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || fork() <= 0)
		return;
	close(AGENT_SOCKET);
	take_another_name(argv, "anchor");
	while (wait(NULL) > 0 || errno == EINTR)
		continue;
	_exit(0);
}
