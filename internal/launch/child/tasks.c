// Our processes and threads count against the same limits as the job's.
#define _GNU_SOURCE
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "relay.h"

// Nobody knows what the job will need. This allows for a rank with its library's threads on each
// processor, and for the launcher and us.
static long ample_room(void) { return 128 + 4 * sysconf(_SC_NPROCESSORS_ONLN); }

// Returns -1 if the file has no such number.
static long read_number(const char *folder, const char *name, const char *format) {
	char text[PATH_MAX + 32];
	snprintf(text, sizeof text, "%s/%s", folder, name);
	FILE *file = fopen(text, "re");
	long number = -1;
	if (!file)
		return number;
	while (fgets(text, sizeof text, file) && sscanf(text, format, &number) != 1)
		continue;
	fclose(file);
	return number;
}

static long tasks_of_user(void) {
	long tasks = 0;
	DIR *all = opendir("/proc");
	if (!all)
		return tasks;
	for (struct dirent *entry; (entry = readdir(all));) {
		char folder[32];
		snprintf(folder, sizeof folder, "/proc/%d", atoi(entry->d_name));
		if (read_number(folder, "status", "Uid: %ld") == (long)getuid())
			tasks += read_number(folder, "status", "Threads: %ld");
	}
	closedir(all);
	return tasks;
}

static bool user_lacks_room(void) {
	struct rlimit limit;
	if (getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur > INT_MAX)
		return false;
	long spare = (long)limit.rlim_cur - ample_room();
	// Counting is slow, and needless if all tasks of the host would fit.
	return read_number("/proc", "loadavg", "%*s %*s %*s %*d/%ld") > spare && tasks_of_user() > spare;
}

static bool hierarchy_lacks_room(const char *mount, const char *group) {
	char folder[PATH_MAX];
	snprintf(folder, sizeof folder, "%s%s", mount, group);
	for (; strlen(folder) >= strlen(mount); *strrchr(folder, '/') = 0) {
		long most = read_number(folder, "pids.max", "%ld");
		if (most >= 0 && most - read_number(folder, "pids.current", "%ld") < ample_room())
			return true;
	}
	return false;
}

static bool cgroup_lacks_room(void) {
	FILE *groups = fopen("/proc/self/cgroup", "re");
	bool lacks = false;
	if (!groups)
		return lacks;
	for (char line[PATH_MAX / 2], group[sizeof line]; !lacks && fgets(line, sizeof line, groups);) {
		if (sscanf(line, "0::%[^\n]", group) == 1)
			lacks = hierarchy_lacks_room("/sys/fs/cgroup", group);
		else if (sscanf(line, "%*d:pids:%[^\n]", group) == 1)
			lacks = hierarchy_lacks_room("/sys/fs/cgroup/pids", group);
	}
	fclose(groups);
	return lacks;
}

const char *limit_too_tight_for_tasks(void) {
	if (user_lacks_room())
		return "the limit on processes (ulimit -u) leaves none to spare";
	if (cgroup_lacks_room())
		return "the cgroup's limit on processes (pids.max) leaves none to spare";
	return NULL;
}
