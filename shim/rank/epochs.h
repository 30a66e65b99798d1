#ifndef MPITRACE_EPOCHS_H
#define MPITRACE_EPOCHS_H

#include "window.h"

/* An epoch ends as its closing call is entered and begins once its opening call has returned, so
 * that threads which take turns on a window are never seen to overlap. */
void mt_epochs_before(struct window *w, const struct call *c, const word *a, word site);
void mt_epochs_after(struct window *w, const struct call *c, const word *a, word site);
void mt_check_access_epoch(struct window *w, const struct call *c, const word *a, word site);
void mt_doubt_epochs(struct window *w);

#endif
