/* At a thread's first malloc or free, glibc reserves 64 MiB of addresses for it. So the shim's C
 * has a small heap of its own under the usual names, and must not free what libc has allocated. */
#ifndef MPITRACE_HEAP_H
#define MPITRACE_HEAP_H

#include <stdlib.h>

void *mt_allocate(size_t size); /* zeroed */
void *mt_reallocate(void *old, size_t size);
void mt_release(void *memory);

#ifndef __SANITIZE_ADDRESS__ /* which checks only its own heap */
#define malloc(size) mt_allocate(size)
#define calloc(count, size) mt_allocate((size_t)(count) * (size))
#define realloc(old, size) mt_reallocate(old, size)
#define free(memory) mt_release(memory)
#endif

#endif
