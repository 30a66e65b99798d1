#ifndef MPITRACE_FATAL_H
#define MPITRACE_FATAL_H

#include "api.h"

void mt_watch_fatal_errors(const struct preload *preload); /* before MPI starts */
void mt_watch_fatal_handlers(void);                        /* each time that it has started */
void mt_note_tag_limit(void);                              /* once there is an MPI_COMM_WORLD */

#endif
