/* Loads the shim, and then asks it to start Go. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/stat.h>

static int threads(void) {
	struct stat tasks;
	return stat("/proc/self/task", &tasks) ? -1 : (int)tasks.st_nlink - 2;
}

int main(int argc, char **argv) {
	void *shim = dlopen(argv[argc - 1], RTLD_NOW);
	int (*start_go)(void) = shim ? (int (*)(void))dlsym(shim, "mpitrace_start_go") : NULL;
	if (!start_go) return puts(dlerror()), 1;
	printf("loaded: %d thread\n", threads());
	if (start_go() > 0 && start_go() > 0 && threads() > 1) puts("Go runs");
	return 0;
}
