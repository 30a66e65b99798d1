#ifndef MPITRACE_SITES_H
#define MPITRACE_SITES_H

#include "rank.h"

enum { SPARE_SITE_BITS = 3 }; /* zero in the number of a noted site */

INLINE bool is_address(word site) { return !(site >> 63); }

/* Returns zero if there is no room for the site. The text is the function, a NUL and the file. */
word mt_line_site(int line, const char *text, size_t size);

/* Returns the site as it is reached from the caller, or the plain site if there is no room. */
word mt_called_from(word site, word caller);

bool mt_sites_are_full(void); /* for good */

#endif
