#ifndef MPITRACE_IMPORTS_H
#define MPITRACE_IMPORTS_H

#include "abi.h"

struct import {
	const char *name;
	void *replacement;
};

/* Redirects the calls that one module, the one that holds the address, makes to other modules. */
void mt_replace_imports(word address, const struct import *imports, size_t count);

/* Whether a module imports a name with that part, in any case. Those with skipped in their path don't count. */
bool mt_is_imported(const char *part, const char *skipped);

#endif
