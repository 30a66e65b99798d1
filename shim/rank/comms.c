/* Communicators, windows and files. Every member derives the same identity for one, from its
 * parent, its place among the parent's creations and its members, and so without a message. */
#include <stdlib.h>
#include <string.h>

#include "comms.h"
#include "groups.h"
#include "notes.h"

enum { NOTE_WORDS = sizeof(struct mt_comm_note) / 8, MAX_NAME = 255 };

struct target mt_target(const struct call *c, const word *a) {
	if (c->comm) return (struct target){MT_COMMUNICATOR, HANDLE(comm)};
	if (c->win) return (struct target){MT_WINDOW, HANDLE(win)};
	if (c->file) return (struct target){MT_FILE, ARG(file)};
	if (c->oldcomm && ARG(oldcomm)) return (struct target){MT_COMMUNICATOR, handle_at(ARG(oldcomm), 0)};
	if (c->oldwin && ARG(oldwin)) return (struct target){MT_WINDOW, handle_at(ARG(oldwin), 0)};
	if (c->oldfile && ARG(oldfile)) return (struct target){MT_FILE, *(const word *)ARG(oldfile)};
	return (struct target){0};
}

struct comm *mt_comm_of(struct target target) {
	union object *object = target.handle ? mt_find(target.kind, target.handle) : NULL;
	return object ? &object->comm : NULL;
}

void mt_forget_comm(struct target freed, uint64_t id) {
	bool locked = lock_shared();
	struct comm *now = mt_comm_of(freed);
	if (now && now->id == id) mt_forget(freed.kind, freed.handle); /* or another thread has been given the handle already */
	unlock_shared(locked);
	mt_invalidate_signatures();
}

void mt_name(uint64_t id, const char *name) {
	if (name) mt_note(MT_NOTE_NAME, &id, 1, name, strnlen(name, MAX_NAME));
}

void mt_note_copy(uint64_t id, uint64_t parent, unsigned kind, word site) {
	mt_note(MT_NOTE_COMM, &(struct mt_comm_note){.id = id, .parent = parent, .site = site, .kind = kind}, NOTE_WORDS, NULL, 0);
}

static void store(struct target target, struct comm comm) {
	union object *object = mt_remember(target.kind, target.handle);
	if (object) object->comm = comm;
	mt_invalidate_signatures();
}

static int append_members(struct words *list, word handle, bool remote, uint64_t *strides, struct comm *comm) {
	word group = 0;
	size_t before = list->length;
	if (remote ? QUERY(Comm_remote_group, handle, &group) : QUERY(Comm_group, handle, &group)) return 0;
	int size = mt_append_group(list, group);
	QUERY(Group_free, &group);
	*strides = (list->length - before) / 2;
	if (*strides) comm->members += mix_words(0, list->at + before, 2 * *strides);
	return size;
}

/* Counts the communicators of one key, for those whose members share no parent to count on. */
static uint64_t nth_without_parent(uint64_t key) {
	union object *object = mt_remember(CREATIONS, key);
	return mix(key, object ? __atomic_fetch_add(&object->creations, 1, __ATOMIC_RELAXED) : 0);
}

/* Asks the library about a new communicator. The note's id is a seed, to which the members are added. */
static void add(word handle, struct mt_comm_note note, bool counted) {
	struct comm comm = {0};
	struct words list = {0};
	int inter = 0;
	QUERY(Comm_rank, handle, &comm.rank);
	QUERY(Comm_test_inter, handle, &inter);
	comm.inter = inter;
	comm.peers = comm.size = append_members(&list, handle, false, &note.members, &comm);
	if (inter)
		comm.peers = append_members(&list, handle, true, &note.remote, &comm);
	else
		mt_append_neighbors(&list, handle, &comm);
	note.sources = comm.sources;
	note.destinations = comm.destinations;
	if (note.id != MT_WORLD) note.id = mix(note.id, comm.members);
	if (!counted) note.id = nth_without_parent(note.id);
	comm.id = note.id;
	if (list.failed || !note.members) {
		mark_inexact();
	} else {
		mt_note(MT_NOTE_COMM, &note, NOTE_WORDS, list.at, 8 * list.length);
		store((struct target){MT_COMMUNICATOR, handle}, comm);
	}
	free(list.at);
}

/* Adds a communicator that the library made by itself. */
void mt_add_comm(word handle, uint64_t seed) { add(handle, (struct mt_comm_note){.id = seed}, true); }

/* Tells of all the job's ranks in a program that has sessions and no MPI_COMM_WORLD. */
void mt_add_world(word group) {
	struct words list = {0};
	if (mt_append_group(&list, group) && !list.failed)
		mt_note(MT_NOTE_COMM, &(struct mt_comm_note){.id = MT_WORLD, .members = list.length / 2}, NOTE_WORDS, list.at, 8 * list.length);
	free(list.at);
}

/* Adds an object with its parent's members. The library is not asked, since it must not be while
 * an MPI_Comm_idup is pending. */
static uint64_t add_copy(struct target target, struct comm *parent, word site) {
	struct comm comm = *parent;
	comm.id = mix(mix(parent->id, parent->creations++), parent->members);
	comm.collectives = comm.creations = 0;
	mt_note_copy(comm.id, parent->id, target.kind, site);
	store(target, comm);
	return comm.id;
}

void mt_add_created(const struct call *c, const word *a, struct comm *parent, word site) {
	if (c->newcomm) {
		word handle = handle_at(ARG(newcomm), 0);
		struct mt_comm_note note = {.parent = parent ? parent->id : 0, .site = site};
		bool counted = c->class == COLLECTIVE && !c->bridges;
		if (counted && !parent) return;
		note.id = counted ? mix(parent->id, parent->creations++) : mix(c->func, c->tag ? mix(note.parent, INT(tag)) : 0);
		if (handle != mt_abi.comm_null) add(handle, note, counted);
	} else if (parent && c->dup) {
		add_copy((struct target){MT_COMMUNICATOR, handle_at(ARG(dup), 0)}, parent, site);
	} else if (parent && c->newwin) {
		add_copy((struct target){MT_WINDOW, handle_at(ARG(newwin), 0)}, parent, site);
	} else if (parent && c->newfile) {
		mt_name(add_copy((struct target){MT_FILE, *(const word *)ARG(newfile)}, parent, site), (const char *)ARG(name));
	}
}
