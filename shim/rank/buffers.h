#ifndef MPITRACE_BUFFERS_H
#define MPITRACE_BUFFERS_H

#include "rank.h"

word mt_buffers_site(word site); /* returns the site to record */
void mt_buffers_before(const struct call *c, const word *a, word site); /* each call */
void mt_buffers_after(const struct call *c, const word *a, word site, int result); /* likewise */
void mt_buffers_ended(const struct call *c, word handle, word site); /* under the lock */
void mt_buffers_lose_track(void); /* after a failed wait, which may have ended any of its requests */
void mt_buffers_nested(const struct call *c, const word *a); /* before a call from a callback */

#endif
