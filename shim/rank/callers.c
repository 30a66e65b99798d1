/* Walks the calling thread's own stack. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "callers.h"
#include "cfi.h"
#include "memo.h"
#include "notes.h"
#include "sites.h"

/* Inner frames lie between here and the site: ours, a Fortran binding's and those of other tools. */
enum { MAX_CALLERS = 32, MAX_INNER_FRAMES = 16, SMALLEST_PAGE = 4096 };

struct frame {
	word pc, sp;
	word fp_slot;       /* where the frame pointer is saved */
	word first_page;    /* where the walk began */
};

/* Unwind tables can be wrong, so the kernel tries each page first. This futex call reads the
 * address and wakes nobody, and no sandbox forbids it. The answer holds for later walks of the same stack. */
__attribute__((no_sanitize("address", "thread"))) static bool read_stack(struct frame *f, word address, word *value) {
	if (address % sizeof(word) || address < SMALLEST_PAGE) return false;
	word page = address / SMALLEST_PAGE, key = mix(mix(MEMO_STACK_PAGE, f->first_page), page);
	if (page != f->first_page && !recall(key)) {
		if (syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, address, 0L) < 0 && errno != EAGAIN) return false;
		mt_memorize(key, true);
	}
	*value = *(const word *)address;
	return true;
}

static bool starts_threads(const char *path) { return strstr(path, "/libc.so") || strstr(path, "/libpthread.so"); }

/* What is known of a return address. It is never all zeros. */
union step {
	uint64_t memo;
	struct unwind_rule rule;
};
enum { LAST_FRAME = 1, NO_FRAME }; /* neither is a known rule */

static union step step_at(word pc) {
	uint64_t key = mix(MEMO_UNWIND_RULE, pc);
	union step step = {recall(key)};
	if (step.memo) return step;
	struct loaded_module module = mt_find_module(pc - 1);
	if (!module.path || starts_threads(module.path)) return (union step){mt_memorize(key, NO_FRAME)};
	if (module.unwind_index) step.rule = mt_unwind_rule(module.unwind_index, pc - 1);
	return (union step){mt_memorize(key, step.rule.known ? step.memo : LAST_FRAME)};
}

static bool go_to_caller(struct frame *f, struct unwind_rule rule) {
	word base = f->sp;
	if (!rule.known || (rule.cfa_from_fp && !read_stack(f, f->fp_slot, &base))) return false;
	word cfa = base + rule.cfa_offset;
	if (cfa <= f->sp || !read_stack(f, cfa + 8 * rule.return_slot, &f->pc)) return false;
	f->pc &= (1ULL << 48) - 1; /* arm64 may sign it */
	f->sp = cfa;
	if (rule.fp_slot) f->fp_slot = cfa + 8 * rule.fp_slot;
	return true;
}

static __attribute__((noinline)) size_t list_callers(word site, word *callers) {
	word saved_fp = (word)__builtin_frame_address(0);
	struct frame f = {(word)__builtin_return_address(0), (word)__builtin_dwarf_cfa(), saved_fp, saved_fp / SMALLEST_PAGE};
	for (int inner = 0; f.pc != site; inner++)
		if (inner == MAX_INNER_FRAMES || !go_to_caller(&f, step_at(f.pc).rule)) return 0;
	size_t count = 0;
	union step step = step_at(site);
	while (count < MAX_CALLERS && go_to_caller(&f, step.rule) && (step = step_at(f.pc)).memo != NO_FRAME) callers[count++] = f.pc;
	return count;
}

word mt_with_callers(word site) {
	if (!is_address(site)) return site; /* it has its Python line */
	word chain[1 + MAX_CALLERS] = {site};
	size_t outermost = list_callers(site, chain + 1);
	word linked = chain[outermost];
	while (outermost--) linked = mt_called_from(chain[outermost], linked);
	return linked;
}
