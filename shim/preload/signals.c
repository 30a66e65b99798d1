/* Lets the shim see a rank's fatal signals, unnoticed by the program.
 *
 * Our handler stands in for whatever the program has asked for. At a signal it tells the shim, puts
 * the program's action in its own place, and has the signal come again. So the kernel itself runs
 * the program's handler or dumps core, with the first signal's registers, and a runtime that lives
 * on faults pays for one. We stand in again when the program next sets an action, as a handler does
 * that has given up. */
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A sanitizer installs its handlers before it is ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize_address, no_sanitize_thread))

/* Any handler that asks for an alternate stack gets ours where the program has none, so it is many times SIGSTKSZ. */
enum { STACK_SIZE = 64 << 10, PROBE_REACH = 64 << 10, LEAST_SIGNAL_FRAME = 1024 };

static struct sigaction wanted[SIGSEGV + 1];
static signal_observer *observe;
static pid_t rank_pid, lock_holder;
static char *own_stack;

typedef sighandler_t signal_function(int, sighandler_t);
static struct {
	__typeof__(sigaction) *sigaction;
	__typeof__(sigaltstack) *sigaltstack;
	signal_function *signal, *sysv_signal;
} next;

/* These are called in handlers, where dlsym is not safe, and also by constructors that run before this. */
__attribute__((constructor)) UNCHECKED static void find_functions(void) {
	if (__atomic_load_n(&next.sigaction, __ATOMIC_ACQUIRE)) return;
	next.sigaltstack = dlsym(RTLD_NEXT, "sigaltstack");
	next.signal = dlsym(RTLD_NEXT, "signal");
	next.sysv_signal = dlsym(RTLD_NEXT, "__sysv_signal");
	__atomic_store_n(&next.sigaction, dlsym(RTLD_NEXT, "sigaction"), __ATOMIC_RELEASE);
}

UNCHECKED static bool is_watched(int number) {
	return __atomic_load_n(&rank_pid, __ATOMIC_ACQUIRE) &&
	       (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL || number == SIGABRT);
}

/* Returns false, and holds nothing, in a nested call and in a child: that of vfork shares our memory. */
UNCHECKED static bool lock(sigset_t *mask) {
	pid_t self = syscall(SYS_gettid);
	if (getpid() != rank_pid || __atomic_load_n(&lock_holder, __ATOMIC_RELAXED) == self) return false;
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, mask);
	while (!__sync_bool_compare_and_swap(&lock_holder, 0, self)) nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
	return true;
}

UNCHECKED static void unlock(const sigset_t *mask) {
	__atomic_store_n(&lock_holder, 0, __ATOMIC_RELEASE);
	pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static void on_signal(int number, siginfo_t *info, void *context);
static void call_once(int number, siginfo_t *info, void *context);

UNCHECKED static bool is_ours(void *handler) { return handler == (void *)on_signal || handler == (void *)call_once; }

/* An ignored signal stays with the kernel, since exec passes that on. */
UNCHECKED static void stand_in(int number) {
	struct sigaction action;
	if (next.sigaction(number, NULL, &action)) return;
	if (!is_ours(action.sa_handler)) wanted[number] = action;
	if (action.sa_handler == SIG_IGN) return;
	action = (struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | (wanted[number].sa_flags & SA_RESTART)};
	sigfillset(&action.sa_mask);
	next.sigaction(number, &action, NULL);
}

/* Does for SA_RESETHAND what the kernel would, and returns the handler that was there. */
UNCHECKED __attribute__((noinline)) static void *reset_handler(int number) {
	sigset_t mask;
	bool locked = lock(&mask);
	void *handler = wanted[number].sa_handler;
	wanted[number].sa_handler = SIG_DFL;
	if (locked) {
		stand_in(number);
		unlock(&mask);
	} else {
		next.sigaction(number, &wanted[number], NULL);
	}
	return handler;
}

/* It ends in a jump, so the handler's backtrace has no frame of ours. */
UNCHECKED static void call_once(int number, siginfo_t *info, void *context) {
	void (*handler)(int, siginfo_t *, void *) = reset_handler(number);
	if ((void *)handler == (void *)SIG_DFL) handler = on_signal;
	if ((void *)handler != (void *)SIG_IGN) handler(number, info, context);
}

/* Whether the instruction raises the signal again when it is repeated. */
UNCHECKED static bool recurs(const siginfo_t *info, const ucontext_t *context) {
	if (info->si_code <= 0 || info->si_signo == SIGABRT || (info->si_signo == SIGBUS && info->si_code == BUS_MCEERR_AO)) return false;
#if defined(__x86_64__)
	enum { STACK_FAULT = 12, GENERAL_PROTECTION = 13 };
	greg_t trap = context->uc_mcontext.gregs[REG_TRAPNO];
	if (trap == STACK_FAULT || trap == GENERAL_PROTECTION) return true;
#else
	(void)context;
#endif
	return info->si_code != SI_KERNEL;
}

/* Whether the stack has overflowed, so that without ours the kernel could run no handler. */
UNCHECKED static bool lacks_room(const struct sigaction *action, const siginfo_t *info, const ucontext_t *context) {
#if defined(__x86_64__)
	uintptr_t sp = context->uc_mcontext.gregs[REG_RSP];
#else
	uintptr_t sp = context->uc_mcontext.sp;
#endif
	uintptr_t alternate = (uintptr_t)context->uc_stack.ss_sp, size = context->uc_stack.ss_size;
	bool switched = (uintptr_t)context - alternate < size && sp - alternate >= size;
	if (!switched || info->si_signo != SIGSEGV || (uintptr_t)info->si_addr + PROBE_REACH < sp) return false;
	if (action->sa_flags & SA_ONSTACK && alternate != (uintptr_t)own_stack) return false;
	/* This call only writes a word, where the handler's frame would lie. */
	return syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, sp - LEAST_SIGNAL_FRAME, sizeof(uint64_t)) && errno == EFAULT;
}

UNCHECKED static void step_aside(int number, bool fatal) {
	sigset_t mask;
	bool locked = lock(&mask);
	struct sigaction action = fatal ? (struct sigaction){.sa_handler = SIG_DFL} : wanted[number];
	if (locked && action.sa_handler == SIG_DFL && !fatal) { /* another thread has used up the handler */
		unlock(&mask);
		return;
	}
	if (locked && action.sa_flags & SA_RESETHAND && action.sa_handler != SIG_IGN) {
		action.sa_sigaction = call_once;
		action.sa_flags = (action.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
	}
	next.sigaction(number, &action, NULL);
	if (locked) unlock(&mask);
}

UNCHECKED static void on_signal(int number, siginfo_t *info, void *data) {
	ucontext_t *context = data;
	int saved_errno = errno;
	sigset_t mask;
	struct sigaction installed;
	bool in_rank = lock(&mask), fault = recurs(info, context);
	struct sigaction action = wanted[number];
	next.sigaction(number, NULL, &installed);
	if (in_rank) unlock(&mask);

	bool handled = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
	/* Process 1 ignores what is merely sent to it. */
	bool fatal = handled ? fault && lacks_room(&action, info, context) : fault || (action.sa_handler == SIG_DFL && getpid() != 1);
	if (in_rank) observe(info, context, fatal);

	/* The signal can't come again to the program's handler if one that was installed behind our back
	 * has called us, or if it was unblocked only for a wait such as sigsuspend. */
	bool chained = !is_ours(installed.sa_handler) && installed.sa_handler != action.sa_handler;
	if (handled && !fatal && (chained || sigismember(&context->uc_sigmask, number))) {
		errno = saved_errno;
		(action.sa_flags & SA_RESETHAND ? call_once : action.sa_sigaction)(number, info, context);
		return;
	}
	if (handled || fatal) step_aside(number, fatal);
	if (fatal) sigdelset(&context->uc_sigmask, number);
	if ((handled || fatal) && !fault && syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info)) raise(number);
	errno = saved_errno;
}

UNCHECKED int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
	find_functions();
	if (!is_watched(number)) return next.sigaction(number, action, old);
	sigset_t mask;
	struct sigaction given = action ? *action : (struct sigaction){0}, before = {0};
	bool locked = lock(&mask);
	int result = next.sigaction(number, action ? &given : NULL, &before);
	if (is_ours(before.sa_handler)) before = wanted[number];
	if (locked && action && !result) stand_in(number);
	if (locked) unlock(&mask);
	if (old && !result) *old = before;
	return result;
}

UNCHECKED static sighandler_t set_handler(signal_function *const *function, int number, sighandler_t handler) {
	find_functions();
	if (!is_watched(number)) return (*function)(number, handler);
	sigset_t mask;
	bool locked = lock(&mask);
	sighandler_t before = (*function)(number, handler);
	if (is_ours(before)) before = wanted[number].sa_handler;
	if (locked && before != SIG_ERR) stand_in(number);
	if (locked) unlock(&mask);
	return before;
}

UNCHECKED sighandler_t signal(int number, sighandler_t handler) { return set_handler(&next.signal, number, handler); }

/* This is what strict ISO C gets for signal. */
UNCHECKED sighandler_t __sysv_signal(int number, sighandler_t handler) { return set_handler(&next.sysv_signal, number, handler); }
UNCHECKED sighandler_t sysv_signal(int number, sighandler_t handler) { return set_handler(&next.sysv_signal, number, handler); }

/* Runtimes bring their own alternate stack only if they see none. */
UNCHECKED int sigaltstack(const stack_t *stack, stack_t *old) {
	find_functions();
	int result = next.sigaltstack(stack, old);
	if (!result && old && own_stack && old->ss_sp == own_stack) *old = (stack_t){.ss_flags = SS_DISABLE};
	return result;
}

static void add_alternate_stack(void) {
	stack_t present;
	if (next.sigaltstack(NULL, &present) || !(present.ss_flags & SS_DISABLE)) return;
	size_t page = getpagesize();
	char *guard = mmap(NULL, page + STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (guard == MAP_FAILED || mprotect(guard + page, STACK_SIZE, PROT_READ | PROT_WRITE)) return;
	own_stack = guard + page;
	next.sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = STACK_SIZE}, NULL);
}

void watch_signals(signal_observer *observer) {
	sigset_t mask;
	find_functions();
	add_alternate_stack();
	observe = observer;
	__atomic_store_n(&rank_pid, getpid(), __ATOMIC_RELEASE);
	if (!lock(&mask)) return;
	for (int number = 1; number <= SIGSEGV; number++)
		if (is_watched(number)) stand_in(number);
	unlock(&mask);
}
