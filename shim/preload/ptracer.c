/* A process can name one tracer to Yama, and can't ask whether it has. So its calls are watched. */
#include "preload.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t granter; /* a forked child does not inherit the grant */
static __typeof__(prctl) *next_prctl;

/* prctl is called in signal handlers and inside allocators, where dlsym is not safe. */
__attribute__((constructor)) static void find_prctl(void) { next_prctl = dlsym(RTLD_NEXT, "prctl"); }

/* A sanitizer calls this before it is ready to check anything. */
__attribute__((no_sanitize_address, no_sanitize_thread)) int prctl(int option, ...) {
	va_list list;
	va_start(list, option);
	unsigned long a = va_arg(list, unsigned long), b = va_arg(list, unsigned long);
	unsigned long c = va_arg(list, unsigned long), d = va_arg(list, unsigned long);
	va_end(list);
	int result = next_prctl ? next_prctl(option, a, b, c, d) : syscall(SYS_prctl, option, a, b, c, d);
	if (option == PR_SET_PTRACER && !result) __atomic_store_n(&granter, a ? getpid() : 0, __ATOMIC_RELAXED);
	return result;
}

void offer_tracer(pid_t tracer) {
	if (next_prctl && __atomic_load_n(&granter, __ATOMIC_RELAXED) != getpid()) next_prctl(PR_SET_PTRACER, (unsigned long)tracer, 0UL, 0UL, 0UL);
}
