#ifndef MPITRACE_WINDOWS_H
#define MPITRACE_WINDOWS_H

#include "rank.h"

word mt_windows_before(const struct call *c, const word *a, word site); /* each call on a window, and MPI_Finalize */
void mt_windows_after(const struct call *c, const word *a, word site, int result, word kept); /* but for MPI_Put and MPI_Get */

#endif
