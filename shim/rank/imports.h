#ifndef MPITRACE_IMPORTS_H
#define MPITRACE_IMPORTS_H

#include "abi.h"

struct import {
	const char *name;
	void *replacement;
};

/* Redirects the calls that one module, the one that holds the address, makes to other modules. */
void mt_replace_imports(word address, const struct import *imports, size_t count);

#endif
