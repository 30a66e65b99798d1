/* Whether the job's limits leave ample room for what recording takes. Nobody knows what the job
 * will need, so a limit that is anywhere near counts as reached. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "shortage.h"

/* An agent and its helpers have about 20 threads. A job that is still starting may add a rank
 * for each CPU, with the threads of its MPI library. */
enum { SPARE_DESCRIPTORS = 48, SPARE_TASKS = 256, SPARE_TASKS_PER_CPU = 4 };

bool mt_read_file(const char *path, char *text, size_t size) {
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) return false;
	ssize_t length = read(fd, text, size - 1);
	close(fd);
	text[length > 0 ? length : 0] = 0;
	return length > 0;
}

const char *mt_descriptor_shortage(void) {
	struct rlimit files;
	int first_free = open("/", O_PATH | O_CLOEXEC);
	if (first_free >= 0) close(first_free);
	bool ample = first_free >= 0 && !getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur >= (rlim_t)first_free + SPARE_DESCRIPTORS;
	return ample ? NULL : "its limit on open files (ulimit -n) is too low";
}

/* A folder of tasks has a link for each, and two more. */
static rlim_t count_own_tasks(void) {
	rlim_t tasks = 0;
	DIR *processes = opendir("/proc");
	if (!processes) return 0;
	for (struct dirent *process; (process = readdir(processes));) {
		char path[NAME_MAX + sizeof "/task"];
		struct stat folder;
		snprintf(path, sizeof path, "%s/task", process->d_name);
		if (atoi(path) && !fstatat(dirfd(processes), path, &folder, 0) && folder.st_uid == getuid()) tasks += folder.st_nlink - 2;
	}
	closedir(processes);
	return tasks;
}

/* The host's count of tasks usually settles it, without a walk through /proc. */
static bool user_has_room(rlim_t spare) {
	struct rlimit limit;
	char load[128];
	unsigned long on_host;
	if (getrlimit(RLIMIT_NPROC, &limit)) return false;
	if (mt_read_file("/proc/loadavg", load, sizeof load) && sscanf(load, "%*s %*s %*s %*u/%lu", &on_host) == 1 && on_host + spare <= limit.rlim_cur) return true;
	return count_own_tasks() + spare <= limit.rlim_cur;
}

static bool read_count(const char *group, const char *file, rlim_t *count) {
	char path[PATH_MAX + 32], text[32], *end;
	snprintf(path, sizeof path, "%s/%s", group, file);
	if (!mt_read_file(path, text, sizeof text)) return false;
	*count = strtoull(text, &end, 10);
	return end != text; /* "max" is no limit */
}

/* The limit of every cgroup above counts too. marker precedes the group's path in the list. */
static bool cgroups_have_room(const char *list, const char *marker, const char *mount, rlim_t spare) {
	const char *own = strstr(list, marker);
	if (!own) return true;
	own += strlen(marker);
	char group[PATH_MAX];
	snprintf(group, sizeof group, "%s%.*s", mount, (int)strcspn(own, "\n"), own);
	for (; strlen(group) >= strlen(mount); *strrchr(group, '/') = 0) {
		rlim_t limit, used;
		if (read_count(group, "pids.max", &limit) && read_count(group, "pids.current", &used) && used + spare > limit) return false;
	}
	return true;
}

const char *mt_task_shortage(void) {
	rlim_t spare = SPARE_TASKS + SPARE_TASKS_PER_CPU * get_nprocs_conf();
	if (!user_has_room(spare)) return "its limit on processes (ulimit -u) leaves too few to spare";
	char list[4096] = "\n";
	mt_read_file("/proc/self/cgroup", list + 1, sizeof list - 1);
	if (!cgroups_have_room(list, "\n0::", "/sys/fs/cgroup", spare) || !cgroups_have_room(list, ":pids:", "/sys/fs/cgroup/pids", spare))
		return "its cgroup's limit on processes (pids.max) leaves too few to spare";
	return NULL;
}
