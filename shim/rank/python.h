#ifndef MPITRACE_PYTHON_H
#define MPITRACE_PYTHON_H

#include "rank.h"

/* If a known CPython runs in this process, calls get their Python line from now on. Returns where
 * the preload is to put its finder of Fortran sites. */
site_function **mt_watch_python(void);

#endif
