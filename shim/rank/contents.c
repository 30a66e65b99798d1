/* The kernel makes the copies, so a buffer that is unmapped, protected or a device's gives an
 * error and no fault. */
#define _GNU_SOURCE
#include "contents.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CHUNK = 64 << 10, WATCHED = 16000, MAX_PIECES = 512, LANES = 4 };

static struct scratch {
	uint64_t words[CHUNK / 8];
	struct iovec pieces[MAX_PIECES];
	pid_t self;
} *scratch;

struct reader {
	const struct run *run, *end;
	int64_t done; /* bytes of that run */
};

/* Copies the next bytes to the scratch, at most as many as wanted. Returns how many, or -1. */
static ssize_t read_on(struct reader *r, size_t wanted) {
	if (!scratch) {
		if (!(scratch = malloc(sizeof *scratch))) return -1;
		scratch->self = getpid();
	}
	size_t size = 0, pieces = 0;
	while (r->run < r->end && size < wanted && pieces < MAX_PIECES) {
		size_t left = r->run->length - r->done, length = left < wanted - size ? left : wanted - size;
		scratch->pieces[pieces++] = (struct iovec){(void *)(r->run->start + r->done), length};
		size += length;
		r->done = length == left ? 0 : r->done + length;
		r->run += length == left;
	}
	struct iovec copy = {scratch->words, size};
	int saved_errno = errno;
	long copied = syscall(SYS_process_vm_readv, scratch->self, &copy, 1L, scratch->pieces, pieces, 0L);
	errno = saved_errno;
	return copied == (long)size ? copied : -1;
}

/* The lanes are independent, so the CPU works on them at once. */
static uint64_t hash_words(uint64_t seed, const uint64_t *words, size_t count) {
	uint64_t lanes[LANES] = {0};
	for (size_t i = 0; i < count; i += LANES) {
#pragma GCC unroll 4
		for (int lane = 0; lane < LANES; lane++) lanes[lane] = mix(lanes[lane], words[i + lane]);
	}
	return mix_words(seed, lanes, LANES);
}

bool mt_checksum(const struct footprint *f, uint64_t *sum) {
	*sum = 0;
	for (struct reader r = {f->runs, f->runs + f->count, 0}; r.run < r.end;) {
		ssize_t size = read_on(&r, CHUNK);
		if (size < 0) return false;
		size_t padding = -(size_t)size % (8 * LANES);
		memset((char *)scratch->words + size, 0, padding);
		*sum = hash_words(*sum, scratch->words, (size + padding) / 8);
	}
	return true;
}

size_t mt_watched_size(const struct footprint *f) {
	size_t size = 0;
	for (size_t i = 0; i < f->count && i < MAX_PIECES && size < WATCHED; i++) size += f->runs[i].length;
	return size < WATCHED ? size : WATCHED;
}

bool mt_look_again(const struct footprint *f, struct watch *w) {
	if (read_on(&(struct reader){f->runs, f->runs + f->count, 0}, w->size) < 0) return false;
	const uint8_t *now = (const uint8_t *)scratch->words;
	if (w->begun && memcmp(now, w->bytes, w->size)) {
		uint8_t *changed = w->bytes + w->size, twice = 0;
		for (size_t i = 0, size = w->size; i < size; i++) {
			uint8_t differs = now[i] != w->bytes[i];
			twice |= differs & changed[i];
			changed[i] |= differs;
		}
		w->written_twice |= twice;
	}
	memcpy(w->bytes, now, w->size);
	w->begun = true;
	return true;
}
