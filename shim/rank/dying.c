/* Shows the agent the registers of the thread that ends the rank, and keeps its stack in place meanwhile. */
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "agent.h"
#include "dying.h"

/* A sanitizer's own handler may be what has called us. */
#define IN_HANDLER __attribute__((no_sanitize_address, no_sanitize_thread)) static

enum { PAUSE_MS = 10, MAX_WAIT_MS = 4000, STALL_EXIT_MS = 100 };

static pid_t first_thread;
static bool goes_on; /* the first thread has been seen, and no signal is about to end it */

IN_HANDLER void publish(struct mt_moment *moment, const siginfo_t *info, const ucontext_t *context) {
#if defined(__x86_64__)
	memcpy(moment->registers, context->uc_mcontext.gregs, 8 * (REG_RIP + 1));
#else
	memcpy(moment->registers, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
	moment->registers[31] = context->uc_mcontext.sp;
	moment->registers[32] = context->uc_mcontext.pc;
#endif
	if (info) {
		moment->signal = info->si_signo;
		moment->code = info->si_code;
		moment->address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
		moment->sender = info->si_code > 0 || info->si_pid == getpid() ? 0 : info->si_pid;
	}
	PUBLISH(moment->tid, syscall(SYS_gettid));
}

/* Any later thread is held, or it would end the process while the first one's stack is read. */
IN_HANDLER bool is_first(void) {
	pid_t self = syscall(SYS_gettid), first = __sync_val_compare_and_swap(&first_thread, 0, self);
	for (int waited = 0; first && first != self && !LOAD(goes_on) && waited < MAX_WAIT_MS; waited += PAUSE_MS)
		nanosleep(&(struct timespec){.tv_nsec = PAUSE_MS * 1000000}, NULL);
	return !first;
}

IN_HANDLER void note_signal(const siginfo_t *info, const ucontext_t *context, bool fatal) {
	static unsigned handled;
	if (!fatal) {
		publish(&mt.header->handled[__atomic_fetch_add(&handled, 1, __ATOMIC_RELAXED) % MT_MAX_HANDLED], info, context);
		return;
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL); /* a pending cancellation would take the crash's place */
	if (!is_first()) return;
	publish(&mt.header->death, info, context);
	mt_ask_for_flush();
}

/* A stalled rank may hold any lock, so nothing of the program or the library runs any more. */
IN_HANDLER void exit_for_stall(int number) {
	(void)number;
	/* Hydra kills all others as the first rank ends, so they should have stopped spinning by then. */
	nanosleep(&(struct timespec){.tv_nsec = STALL_EXIT_MS * 1000000}, NULL);
	syscall(SYS_exit_group, MT_STALL_STATUS);
}

/* The signal is left to a program that has a use for it. */
static void offer_stall_exit(void) {
	struct sigaction present;
	if (!sigaction(MT_STALL_SIGNAL, NULL, &present) && present.sa_handler == SIG_DFL)
		sigaction(MT_STALL_SIGNAL, &(struct sigaction){.sa_handler = exit_for_stall}, NULL);
}

void mt_watch_signals(const struct preload *preload) {
	if (mt_exits_on_stall()) offer_stall_exit();
	if (mt_catches_crashes()) preload->watch_signals(note_signal);
}

void mt_yield_to_crash(void) {
	if (LOAD(first_thread)) is_first();
}

void mt_await_flush_with_stack(void) {
	ucontext_t context = {0};
	if (is_first() && !getcontext(&context)) publish(&mt.header->death, NULL, &context);
	mt_await_flush();
	PUBLISH(goes_on, true);
}
