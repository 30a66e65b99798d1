/* Calls inside another call. They come from the program's callbacks, from the library itself or from
 * another tool. None is recorded, but what they do to the program's handles is followed. */
#include "callbacks.h"

#include <errno.h>
#include <string.h>

#include "comms.h"
#include "leaks.h"
#include "memo.h"
#include "notes.h"
#include "requests.h"
#include "usage.h"
#include "validity.h"

/* Returns NULL where the call is unrecorded for another reason. */
static const struct mt_signature *outer_call(void) { return mt_self && mt_self->open ? &mt_self->slots[mt_self->open - 1].signature : NULL; }

/* Whether an address lies in the MPI library or in a component of Open MPI. Fortran bindings don't
 * count. A callback that ends in a jump to MPI has such a return address too. */
static bool is_in_library(word address) {
	enum { NO = 1, YES };
	uint64_t key = mix(MEMO_IN_LIBRARY, address), answer = recall(key);
	if (!answer) {
		struct loaded_module module = mt_find_module(address);
		const char *name = module.path ? strrchr(module.path, '/') : NULL;
		bool component = name && (!strncmp(name, "/mca_", 5) || !strncmp(name, "/libmca_", 8));
		answer = mt_memorize(key, component || (word)mt_queries.Comm_rank - module.start < module.end - module.start ? YES : NO);
	}
	return answer == YES;
}

/* Takes a request out of the table. The ledger does not learn what a receive took. */
static void forget_request(word handle) {
	bool locked = lock_shared();
	uint32_t before, number = find_request(handle, &before), flags = mt.requests[number].flags;
	if (flags & MT_ACTIVE && flags & (MT_RECEIVES | MT_TWO_HALVES)) mark_uncounted(MT_UNCOUNTED_RECEIVES);
	if (number) remove_request(number, before);
	unlock_shared(locked);
}

/* Inside a call on requests, another is likely made on its behalf, and the outer one sees the result. */
static bool works_on_requests(const struct mt_signature *outer) {
	unsigned class = traits_of(outer->function).class;
	return class == WAIT || class == REQUEST_FREE;
}

int mt_wait_unrecorded(const struct call *c, void *next, word site, word *a) {
	enum { MAX_FOLLOWED = 64 };
	const struct mt_signature *outer = outer_call();
	word handles[MAX_FOLLOWED];
	if (outer && !works_on_requests(outer)) mt_note_unseen_wait();
	int n = !outer || works_on_requests(outer) || !ARG(requests) ? 0 : !c->n ? 1 : INT(n) < MAX_FOLLOWED ? INT(n) : MAX_FOLLOWED;
	int saved_errno = errno;
	if (n > 0 && is_in_library(site)) n = 0; /* it shares one handle among all sends that complete at once, its own too */
	errno = saved_errno;
	for (int i = 0; i < n; i++) handles[i] = handle_at(ARG(requests), i);
	int result = invoke(c, next, a);
	for (int i = 0; i < n; i++)
		if (handles[i] != handle_at(ARG(requests), i)) forget_request(handles[i]);
	return result;
}

int mt_call_unrecorded(const struct call *c, void *next, word site, word *a, call_maker *keep_books) {
	const struct mt_signature *outer = outer_call();
	bool frees_comm = c->oldcomm || c->oldwin || c->oldfile, makes_comm = c->newcomm || c->dup || c->newwin || c->newfile;
	if (!outer || !(c->class == BOOKKEEPING || c->class == REQUEST_FREE || c->persistent || c->newgroup || frees_comm || makes_comm)) return invoke(c, next, a);

	int saved_errno = errno;
	site_function *find_site = __atomic_load_n(&mt.find_site, __ATOMIC_RELAXED);
	if (traits_of(outer->function).class == INIT || is_in_library(site))
		site = 0;
	else if (find_site)
		site = find_site(c->plain, site);
	struct target target = frees_comm ? mt_target(c, a) : (struct target){0};
	const struct comm *known = mt_comm_of(target);
	uint64_t id = known ? known->id : 0;
	errno = saved_errno;
	if (id && id == outer->comm && outer->function == c->func) return invoke(c, next, a); /* another tool passes the outer call on */
	word freed = mt_leaks_before(c, a);
	mt_note_commit_or_free(c, a);

	int result = site && c->class == BOOKKEEPING ? keep_books(c, next, a) : invoke(c, next, a);

	saved_errno = errno;
	mt_leaks_after(c, a, site, result, freed);
	if (!result && id) mt_forget_comm(target, id);
	if (!result && c->class == REQUEST_FREE && site && !works_on_requests(outer)) forget_request(freed);
	errno = saved_errno;
	return result;
}
