#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relay.h"

static int above_standard_streams(int fd) {
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

bool open_socket_pair(int ends[2]) {
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	ends[0] = above_standard_streams(ends[0]);
	ends[1] = above_standard_streams(ends[1]);
	if (ends[0] >= 0 && ends[1] >= 0)
		return true;
	close(ends[0]);
	close(ends[1]);
	return false;
}

bool send_all(int fd, const void *data, size_t size) { return send(fd, data, size, MSG_NOSIGNAL) == (ssize_t)size; }

// Being stopped and continued cuts even MSG_WAITALL short.
bool receive_all(int fd, void *data, size_t size) {
	for (size_t done = 0; done < size;) {
		ssize_t got = recv(fd, (char *)data + done, size - done, 0);
		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}
