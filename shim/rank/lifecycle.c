/* The start and the end of MPI, and of the process. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent.h"
#include "comms.h"
#include "dying.h"
#include "fatal.h"
#include "groups.h"
#include "lifecycle.h"
#include "ring.h"

enum { SELF_SEED = 2, PARENT_SEED, MAX_SESSIONS = 64 };

/* Each user of MPI, the world model or a session, lends a group of all the job's ranks. */
static struct user {
	word session, group;
} users[MAX_SESSIONS];
static int user_count;

static void add_user(word session, word group) {
	pthread_mutex_lock(&mt_mutex);
	if (user_count < MAX_SESSIONS) users[user_count++] = (struct user){session, group};
	PUBLISH(mt_world_group, users[0].group);
	PUBLISH(mt.header->finalized, 0);
	pthread_mutex_unlock(&mt_mutex);
}

static void remove_user(word session) {
	word group = 0;
	pthread_mutex_lock(&mt_mutex);
	for (int i = 0; i < user_count && !group; i++) {
		if (users[i].session != session) continue;
		group = users[i].group;
		users[i] = users[--user_count];
	}
	PUBLISH(mt_world_group, user_count ? users[0].group : 0);
	pthread_mutex_unlock(&mt_mutex);
	if (group) QUERY(Group_free, &group);
}

/* Threads that appeared while MPI started are the library's, and can't end a wait of the program. */
static void list_tasks(void) {
	struct mt_header *h = mt.header;
	DIR *tasks = opendir("/proc/self/task");
	if (!tasks) return;
	for (struct dirent *task; (task = readdir(tasks)) && h->task_count < sizeof h->tasks / sizeof *h->tasks;)
		if (task->d_name[0] != '.') h->tasks[h->task_count++] = atoi(task->d_name);
	closedir(tasks);
}

static void publish_start(word world_group, unsigned threading) {
	if (threading == 4) PUBLISH(mt.concurrent, true);
	if (!mt.header->threading) {
		QUERY(Group_rank, world_group, &mt.header->rank);
		QUERY(Group_size, world_group, &mt.header->size);
		mt_add_world(world_group);
		list_tasks();
	}
	if (threading > mt.header->threading) PUBLISH(mt.header->threading, threading);
}

static void start_world(void) {
	word group = 0, parent = 0;
	int provided = 0;
	unsigned threading = 1;
	QUERY(Query_thread, &provided);
	while (threading < 4 && provided > mt_abi.thread_levels[threading - 1]) threading++;
	QUERY(Comm_group, mt_abi.comm_world, &group);
	add_user(0, group);
	publish_start(group, threading);
	mt_note_tag_limit();
	mt_add_comm(mt_abi.comm_world, MT_WORLD);
	mt_add_comm(mt_abi.comm_self, SELF_SEED);
	struct comm *self = mt_comm_of((struct target){MT_COMMUNICATOR, mt_abi.comm_self});
	if (self) mt_name(self->id, "MPI_COMM_SELF");
	if (!QUERY(Comm_get_parent, &parent) && parent != mt_abi.comm_null) mt_add_comm(parent, PARENT_SEED);
}

/* A session may be used from any thread. */
static void start_session(word session) {
	word group = 0;
	if (!mt_queries.Group_from_session_pset || QUERY(Group_from_session_pset, session, "mpi://WORLD", &group)) return;
	add_user(session, group);
	publish_start(group, 4);
}

void mt_before_lifecycle_call(const struct call *c, const word *a) {
	if (c->class == FINALIZE) remove_user(c->session && ARG(session) ? handle_at(ARG(session), 0) : 0);
	if (c->class == FINALIZE) mt_tell_agent(MT_ENDING);
	if (c->class == ABORT && !__atomic_exchange_n(&mt.header->aborted, 1, __ATOMIC_SEQ_CST)) {
		PUBLISH(mt.header->status, INT(code));
		mt_await_flush_with_stack(); /* a batch system ends the agent along with the job */
	}
}

void mt_after_lifecycle_call(const struct call *c, const word *a) {
	int saved_errno = errno;
	if (c->class == INIT) mt_watch_fatal_handlers();
	if (c->newsession)
		start_session(handle_at(ARG(newsession), 0));
	else if (c->class == INIT)
		start_world();
	else if (c->class == FINALIZE && !LOAD(mt_world_group))
		PUBLISH(mt.header->finalized, 1);
	errno = saved_errno;
}

static void note_exit(int status, void *unused) {
	(void)unused;
	if (!mt.forked && !LOAD(mt.header->aborted)) PUBLISH(mt.header->status, status & 0xff);
}

/* It runs after the program's exit handlers, which may still call MPI. */
__attribute__((destructor)) static void flush_at_exit(void) {
	if (!mt.next || mt.forked) return;
	if (mt_self && mt_self->polling && !mt_self->open) mt_flush_polls(mt_self);
	PUBLISH(mt.header->exiting, 1);
	if (LOAD(mt.header->finalized) && !LOAD(mt.header->status)) {
		mt_await_flush();
		mt_yield_to_crash();
	} else {
		mt_await_flush_with_stack();
	}
}

static void after_fork_in_child(void) {
	mt.forked = true;
	mt_self = NULL;
	mt_close_agent_fds();
}

void mt_watch_process(void) {
	on_exit(note_exit, NULL);
	pthread_atfork(NULL, NULL, after_fork_in_child);
}
