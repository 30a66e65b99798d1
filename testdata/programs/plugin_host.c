/* Opens a library as Python and Julia do, and runs its main. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
	void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
	int (*run)(void) = plugin ? dlsym(plugin, "main") : NULL;
	if (run) return run();
	fputs("usage: plugin_host LIBRARY\n", stderr);
	return 2;
}
