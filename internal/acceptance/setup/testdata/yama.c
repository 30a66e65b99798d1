/* Stands in for a kernel with Yama, and prints each tracer that is named to it. */
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int prctl(int option, ...) {
	va_list list;
	va_start(list, option);
	long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long), d = va_arg(list, long);
	va_end(list);
	if (option != PR_SET_PTRACER) return syscall(SYS_prctl, option, a, b, c, d);
	if ((int)a > 0) printf("tracer: %s\n", (int)a == 1 ? "own" : "agent"); /* MPI libraries name anybody */
	return 0;
}
