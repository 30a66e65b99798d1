#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

#include "site.h"

/* Prints the caller's module and return address, and what it says about itself. */
__attribute__((noipa)) void site(const char *function, int line) {
	Dl_info info;
	struct link_map *module;
	char *address = __builtin_return_address(0);
	dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP);
	printf("%s %lu %s %d\n", info.dli_fname, (unsigned long)address - module->l_addr, function, line);
}
