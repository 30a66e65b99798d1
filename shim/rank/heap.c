/* Blocks of a power of two bytes, cut from chunks and kept for reuse. A large one is mapped alone. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "heap.h"
#include "mutex.h"

enum { SMALLEST_BITS = 6, LARGEST_BITS = 17, CHUNK_SIZE = 2 << LARGEST_BITS };

struct block {
	size_t size; /* with this header */
	struct block *next_unused;
};

static struct block *unused[LARGEST_BITS + 1];
static char *chunk;
static size_t left_in_chunk;

static void *map(size_t size) {
	int saved_errno = errno;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	errno = saved_errno;
	return memory == MAP_FAILED ? NULL : memory;
}

static struct block *cut(size_t size) {
	if (left_in_chunk < size) left_in_chunk = (chunk = map(CHUNK_SIZE)) ? CHUNK_SIZE : 0;
	if (!chunk) return NULL;
	left_in_chunk -= size;
	return (struct block *)(chunk + left_in_chunk);
}

static bool is_large(size_t size) { return size > 1 << LARGEST_BITS; }

void *mt_allocate(size_t wanted) {
	struct block *block;
	size_t size;
	if (__builtin_add_overflow(wanted, sizeof *block, &size)) return NULL;
	if (is_large(size)) {
		block = map(size);
	} else {
		int bits = SMALLEST_BITS;
		while ((size_t)1 << bits < size) bits++;
		size = (size_t)1 << bits;
		pthread_mutex_lock(&mt_mutex);
		if ((block = unused[bits]))
			unused[bits] = block->next_unused;
		else
			block = cut(size);
		pthread_mutex_unlock(&mt_mutex);
		if (block) memset(block + 1, 0, wanted);
	}
	if (!block) return NULL;
	block->size = size;
	return block + 1;
}

void mt_release(void *memory) {
	if (!memory) return;
	struct block *block = (struct block *)memory - 1;
	if (is_large(block->size)) {
		munmap(block, block->size);
		return;
	}
	struct block **list = &unused[__builtin_ctzl(block->size)];
	pthread_mutex_lock(&mt_mutex);
	block->next_unused = *list;
	*list = block;
	pthread_mutex_unlock(&mt_mutex);
}

void *mt_reallocate(void *old, size_t size) {
	if (!old) return mt_allocate(size);
	size_t room = ((struct block *)old - 1)->size - sizeof(struct block);
	if (size <= room) return old;
	void *larger = mt_allocate(size);
	if (!larger) return NULL;
	memcpy(larger, old, room);
	mt_release(old);
	return larger;
}
