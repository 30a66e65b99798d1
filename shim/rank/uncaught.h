#ifndef MPITRACE_UNCAUGHT_H
#define MPITRACE_UNCAUGHT_H

/* For a process in which a known CPython runs. */
void mt_watch_uncaught(void);

#endif
