/* The memory that a rank shares with its agent. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"

_Static_assert(sizeof(struct mt_header) <= MT_HELLO_AT, "the header outgrew its place");
_Static_assert(sizeof(struct mt_skipped) == 144 && sizeof(struct mt_request) == 128, "the offsets assume these sizes");
_Static_assert(sizeof(struct mt_thread) <= MT_THREAD_SIZE, "a thread outgrew its place");

struct kept_fd mt_memory;

static bool in_segments; /* see layout.h */

enum { FIRST_THREAD_END = MT_THREADS_AT + MT_THREAD_SIZE + 8 * MT_FIRST_RING_WORDS };

/* In the place of a closed stdout, the descriptor would take what the program prints. */
struct kept_fd mt_keep_fd(int fd) {
	if (fd <= STDERR_FILENO) {
		int standard = fd;
		fd = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(standard);
	}
	struct stat file;
	return fstat(fd, &file) ? (struct kept_fd){.fd = fd} : (struct kept_fd){fd, file.st_dev, file.st_ino};
}

bool mt_fd_unchanged(struct kept_fd kept) {
	struct stat file;
	return kept.inode && !fstat(kept.fd, &file) && file.st_dev == kept.device && file.st_ino == kept.inode;
}

/* Growing a file past the limit on file sizes would be a SIGXFSZ. */
static bool may_grow_to(size_t size) {
	struct rlimit limit;
	return mt_fd_unchanged(mt_memory) && !getrlimit(RLIMIT_FSIZE, &limit) && size <= limit.rlim_cur;
}

/* Pages are allocated before use, since a failure at the first touch would be a SIGBUS. The kernel
 * has accounted for a segment's pages as it made it. */
bool mt_reserve(size_t offset, size_t size) {
	if (in_segments) return true;
	int saved_errno = errno, failed = -1;
	if (may_grow_to(offset + size))
		for (int tries = 0; tries < 8 && (failed = fallocate(mt_memory.fd, 0, offset, size)) && errno == EINTR;) tries++;
	errno = saved_errno;
	return !failed;
}

/* The segment is marked for removal at once, so it ends with the last process that has it. */
static void *map_segment(uint32_t thread, size_t size) {
	int32_t id = may_grow_to((thread + 1) * sizeof id) ? shmget(IPC_PRIVATE, size, 0600) : -1;
	if (id < 0) return MAP_FAILED;
	void *mapping = shmat(id, NULL, 0);
	shmctl(id, IPC_RMID, NULL);
	if (mapping == MAP_FAILED || pwrite(mt_memory.fd, &id, sizeof id, thread * sizeof id) == sizeof id) return mapping;
	munmap(mapping, size);
	return MAP_FAILED;
}

/* The first thread's region begins with all that the threads share. */
static void *map_region(uint32_t thread, size_t offset, size_t size) {
	return in_segments ? map_segment(thread, size) : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, mt_memory.fd, offset);
}

struct mt_thread *mt_map_thread(uint32_t id) {
	size_t words = id ? MT_OTHER_RING_WORDS : MT_FIRST_RING_WORDS, size = MT_THREAD_SIZE + 8 * words;
	struct mt_thread *t = (void *)((char *)mt.header + MT_THREADS_AT);
	if (id) {
		size_t offset = FIRST_THREAD_END + (id - 1) * size;
		if (id == MT_MAX_THREADS || !mt_reserve(offset, size) || (t = map_region(id, offset, size)) == MAP_FAILED) return NULL;
	}
	t->id = id;
	t->mask = words - 1;
	return t;
}

/* The memory has no name, so no other user can reach it, a full /dev/shm can't fail it, and no kill
 * leaves it behind. */
const char *mt_make_memory(bool counter) {
	int fd = memfd_create("mpitrace", MFD_CLOEXEC);
	if (fd < 0) return mt_failure("no memory to share with the agent: %s", strerror(errno));
	mt_memory = mt_keep_fd(fd);
	in_segments = !may_grow_to(FIRST_THREAD_END + 16 * (MT_THREAD_SIZE + 8 * MT_OTHER_RING_WORDS)); /* room for some more threads */
	bool reserved = mt_reserve(0, MT_SKIPPED_AT) && mt_reserve(MT_REQUESTS_AT, MT_UNIT) && mt_reserve(MT_THREADS_AT, FIRST_THREAD_END - MT_THREADS_AT);
	char *mapping = reserved ? map_region(0, 0, FIRST_THREAD_END) : MAP_FAILED;
	if (mapping == MAP_FAILED) {
		close(mt_memory.fd);
		return "no memory to share with the agent: memory is short, or the limit on file sizes (ulimit -f) is zero";
	}
	mt.header = (void *)mapping;
	mt.requests = (void *)(mapping + MT_REQUESTS_AT);
	mt.header->version = MT_VERSION;
	mt.header->counter = mt.counter = counter;
	mt.header->requests = 1;
	mt.header->started = ticks();
	return NULL;
}

void mt_free_memory(void) {
	munmap(mt.header, FIRST_THREAD_END);
	close(mt_memory.fd);
}
