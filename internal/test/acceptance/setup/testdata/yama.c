/* Stands in for a kernel with Yama, and prints each tracer that is named to it. With
 * YAMA_GRANT, a link of that name gets the pid of the first. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int prctl(int option, ...) {
	va_list list;
	va_start(list, option);
	long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long), d = va_arg(list, long);
	va_end(list);
	if (option != PR_SET_PTRACER) return syscall(SYS_prctl, option, a, b, c, d);
	char pid[16];
	snprintf(pid, sizeof pid, "%d", (int)a);
	if ((int)a > 0 && getenv("YAMA_GRANT") && symlink(pid, getenv("YAMA_GRANT"))) return 0;
	if ((int)a > 0) printf("tracer: %s\n", (int)a == 1 ? "own" : "agent"); /* MPI libraries name anybody */
	return 0;
}
