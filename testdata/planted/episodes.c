// Plays a correct program made of episodes, and may plant one fault in one of them:
//
//   episodes FAULT PLACE EPISODE:SEED...
//
// A comment "KIND: FAULT..." marks each line that a report on those faults may name.
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 32, ROOM = 1024 };

static const char *fault = "";
#define FAULT(name) (!strcmp(fault, name))

// What an episode's seed decides, alike on all ranks.
static unsigned state;
static MPI_Comm comm;
static int me, size, from, to, n, tag, width;
static MPI_Datatype basic, lookalike; // of one width
static double out[ROOM], in[ROOM];

static int draw(int below) { return rand_r(&state) / 16 % below; }

// Returns a committed type of n elements, in some layout.
static MPI_Datatype shaped(MPI_Datatype element) {
	MPI_Datatype type;
	int layout = draw(4), lengths[] = {1, n - 1}, places[] = {0, 2};
	if (layout == 0) MPI_Type_contiguous(n, element, &type);
	if (layout == 1) MPI_Type_vector(n, 1, 2, element, &type);
	if (layout == 2) MPI_Type_indexed(2, lengths, places, element, &type);
	if (layout == 3) MPI_Type_create_subarray(2, (int[]){n, 3}, (int[]){n, 1}, (int[]){0, 1}, MPI_ORDER_C, element, &type);
	MPI_Type_commit(&type);
	return type;
}

static void transfer(void) {
	int (*send)(const void *, int, MPI_Datatype, int, int, MPI_Comm) = draw(2) ? MPI_Send : MPI_Ssend;
	int count = FAULT("negative-count") ? -n : n, peer = FAULT("no-such-rank") ? size : to, slack = draw(3);
	int sent_tag = FAULT("negative-tag") ? -7 : FAULT("wildcard-tag") ? MPI_ANY_TAG : tag, wanted_tag = draw(2) ? tag : MPI_ANY_TAG;
	MPI_Datatype type = FAULT("basic-type") ? lookalike : FAULT("as-bytes") ? MPI_BYTE : basic;
	if (me == from) send(out, count, basic, peer, sent_tag, FAULT("null-comm") ? MPI_COMM_NULL : comm); // invalid-argument: negative-count no-such-rank negative-tag wildcard-tag null-comm
	if (me == to) MPI_Recv(in, (n + slack) * (FAULT("as-bytes") ? width : 1), type, from, wanted_tag, comm, MPI_STATUS_IGNORE); // type-mismatch: basic-type as-bytes
}

static void layouts(void) {
	MPI_Datatype sent = shaped(basic), taken = shaped(FAULT("derived-type") ? lookalike : basic), outer, stale;
	MPI_Type_contiguous(2, sent, &outer);
	if (!FAULT("uncommitted")) MPI_Type_commit(&outer);
	stale = outer;
	if (FAULT("freed-type")) MPI_Type_free(&outer);
	if (me == from) MPI_Send(out, 1, stale, to, tag, comm); // invalid-argument: uncommitted freed-type
	if (me == to) MPI_Recv(in, 2, taken, from, tag, comm, MPI_STATUS_IGNORE); // type-mismatch: derived-type
	if (!FAULT("freed-type")) MPI_Type_free(&outer);
	MPI_Type_free(&sent);
	MPI_Type_free(&taken);
}

static void records(void) {
	MPI_Datatype record, fields[] = {MPI_INT, MPI_DOUBLE}, swapped[] = {MPI_DOUBLE, MPI_INT};
	MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, me == to && FAULT("field-order") ? swapped : fields, &record);
	MPI_Type_commit(&record);
	if (me == from) MPI_Send(out, n, record, to, tag, comm);
	if (me == to) MPI_Recv(in, MOST, record, from, tag, comm, MPI_STATUS_IGNORE); // type-mismatch: field-order
	MPI_Type_free(&record);
}

static void packed(void) {
	int position = 0;
	MPI_Pack(out, n, basic, in, sizeof in, &position, comm);
	if (me == from) MPI_Send(in, position, MPI_PACKED, to, tag, comm);
	if (me == to) MPI_Recv(in, n, basic, from, tag, comm, MPI_STATUS_IGNORE);
}

static void halo(void) {
	MPI_Request r[4];
	MPI_Status statuses[4];
	int left = (me + size - 1) % size, right = (me + 1) % size, ending = draw(3), done = 0;
	char *second = (char *)in + (FAULT("receives-overlap") ? n - 1 : n) * width;
	for (int steps = 1 + draw(4); steps--;) {
		MPI_Irecv(in, n, FAULT("halo-type") && me == to ? lookalike : basic, left, tag, comm, &r[0]); // type-mismatch: halo-type
		MPI_Irecv(second, n, basic, right, tag + 1, comm, &r[1]); // buffer-race: receives-overlap receive-written send-from-receive
		if (FAULT("receive-written")) second[0] ^= 0x55;
		MPI_Barrier(comm);
		MPI_Isend(out, n, basic, right, tag, comm, &r[2]); // buffer-race: send-changed
		MPI_Isend(FAULT("send-from-receive") ? (void *)second : out, n, basic, left, tag + 1, comm, &r[3]);
		((char *)out)[FAULT("send-changed") ? n * width - 1 : n * width]++;
		if (ending == 0) MPI_Waitall(4, r, statuses);
		for (int i = 0; ending == 1 && i < 4; i++) MPI_Waitany(4, r, &done, MPI_STATUS_IGNORE);
		for (done = 0; ending == 2 && !done;) MPI_Testall(4, r, &done, statuses);
	}
}

static void notice(void) {
	MPI_Request r;
	static const double constant[MOST];
	if (me == to) MPI_Recv(in, n, basic, from, tag, comm, MPI_STATUS_IGNORE);
	if (me != from) return;
	MPI_Isend(constant, n, basic, to, tag, comm, &r); // resource-leak: lost-request
	if (!FAULT("lost-request")) MPI_Wait(&r, MPI_STATUS_IGNORE);
}

static void persistent(void) {
	MPI_Request r;
	int steps = 2 + draw(3);
	if (me != from && me != to) return;
	if (me == from) MPI_Send_init(out, n, basic, to, tag, comm, &r); // resource-leak: kept-request; invalid-argument: never-completed; buffer-race: persistent-changed
	if (me == to) MPI_Recv_init(in, n, FAULT("persistent-type") ? lookalike : basic, from, tag, comm, &r); // type-mismatch: persistent-type
	while (steps--) {
		MPI_Start(&r); // invalid-argument: started-twice never-completed; buffer-race: persistent-changed
		if (FAULT("persistent-changed")) ((char *)out)[0]++;
		if (me == from && FAULT("never-completed") && !steps) return;
		if (!(me == from && FAULT("started-twice") && steps)) MPI_Wait(&r, MPI_STATUS_IGNORE);
		((char *)out)[0]++;
	}
	if (!FAULT("kept-request")) MPI_Request_free(&r);
}

static void broadcast(void) {
	MPI_Datatype type = shaped(me == to && FAULT("broadcast-type") ? lookalike : basic);
	int root = FAULT("no-such-root") ? size : FAULT("roots-differ") && me == to ? to : from;
	if (me == from || !FAULT("root-alone")) MPI_Bcast(in, 1, type, root, comm); // type-mismatch: broadcast-type; invalid-argument: no-such-root; collective-mismatch: root-alone roots-differ
	MPI_Type_free(&type);
}

static void reduction(void) {
	MPI_Request r;
	MPI_Op op = FAULT("bits-of-reals") ? MPI_BXOR : FAULT("ops-differ") && me == to ? MPI_MIN : MPI_MAX;
	MPI_Allreduce(draw(2) ? MPI_IN_PLACE : out, in, n, MPI_DOUBLE, op, comm); // type-mismatch: bits-of-reals; collective-mismatch: ops-differ
	if (me != to || !FAULT("root-absent")) MPI_Reduce(out, in, n, me == from && FAULT("reduction-type") ? lookalike : basic, MPI_SUM, to, comm); // type-mismatch: reduction-type; collective-mismatch: root-absent
	if (FAULT("root-absent")) return;
	MPI_Iallreduce(out, in, n, basic, MPI_MAX, comm, &r); // buffer-race: operand-changed
	if (FAULT("operand-changed")) ((char *)out)[0]++;
	MPI_Wait(&r, MPI_STATUS_IGNORE);
}

static void gather(void) {
	int counts[size], places[size];
	for (int i = 0; i < size; i++) counts[i] = n + i, places[i] = i * 2 * MOST;
	MPI_Gather(out, n, basic, in, n + FAULT("expects-more"), FAULT("gather-type") ? lookalike : basic, to, comm); // type-mismatch: gather-type; collective-mismatch: expects-more
	MPI_Gatherv(out, counts[me] - (me == from && FAULT("short-share")), basic, in, counts, places, basic, to, comm); // collective-mismatch: short-share
}

static void keep_first(void *a, void *b, int *count, MPI_Datatype *type) { (void)a, (void)b, (void)count, (void)type; }

static void handles(void) {
	for (int steps = 1 + draw(5); steps--;) {
		MPI_Comm copy;
		MPI_Group all, one;
		MPI_Datatype type;
		MPI_Op op;
		MPI_Comm_dup(comm, &copy); // resource-leak: kept-comm
		MPI_Comm_group(copy, &all);
		MPI_Group_incl(all, 1, &from, &one); // resource-leak: kept-group
		MPI_Type_contiguous(n, basic, &type); // resource-leak: kept-type
		MPI_Type_commit(&type);
		MPI_Op_create(keep_first, 0, &op); // resource-leak: kept-op
		MPI_Allreduce(out, in, 1, type, op, copy);
		if (!FAULT("kept-op")) MPI_Op_free(&op);
		if (!FAULT("kept-type")) MPI_Type_free(&type);
		if (!FAULT("kept-group")) MPI_Group_free(&one);
		MPI_Group_free(&all);
		if (!FAULT("kept-comm")) MPI_Comm_free(&copy);
	}
}

static void output(void) {
	MPI_File file;
	MPI_File_open(comm, "episodes.out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file); // resource-leak: kept-file
	MPI_File_write_at(file, me * n * width, out, n, basic, MPI_STATUS_IGNORE);
	if (!FAULT("kept-file")) MPI_File_close(&file);
}

static void topology(void) {
	MPI_Comm grid, half;
	int extents[] = {FAULT("negative-extent") ? -size : size, FAULT("grid-too-large") ? 2 : FAULT("negative-extent") ? -1 : 1};
	MPI_Cart_create(comm, 2, extents, (int[]){1, 0}, 0, &grid); // invalid-argument: grid-too-large negative-extent
	MPI_Comm_split(grid, FAULT("negative-color") ? -5 : me == from ? MPI_UNDEFINED : 0, me, &half); // invalid-argument: negative-color
	if (half != MPI_COMM_NULL) MPI_Comm_free(&half);
	MPI_Comm_free(&grid);
}

static void fences(void) {
	MPI_Win win;
	void *base;
	MPI_Win_allocate(2 * n * width, width, MPI_INFO_NULL, comm, &base, &win); // resource-leak: kept-window
	if (!FAULT("no-epoch")) MPI_Win_fence(0, win);
	if (me == from) {
		MPI_Put(out, n, basic, to, 0, n, FAULT("target-type") ? lookalike : basic, win); // type-mismatch: target-type; rma-misuse: no-epoch; buffer-race: origin-changed
		MPI_Get(in, n, basic, to, n + FAULT("past-the-end") - FAULT("get-meets-put"), n, basic, win); // rma-misuse: past-the-end; buffer-race|rma-misuse: get-meets-put
		if (FAULT("origin-changed")) ((char *)out)[0]++;
	}
	if (me == to && FAULT("puts-collide")) MPI_Put(out, 1, basic, to, n - 1, 1, basic, win); // buffer-race|rma-misuse: puts-collide
	MPI_Win_fence(0, win);
	MPI_Accumulate(out, n, basic, to, 0, n, basic, MPI_MAX, win); // rma-misuse: unfenced
	if (!FAULT("unfenced")) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
	if (!FAULT("kept-window")) MPI_Win_free(&win);
}

static void locks(void) {
	MPI_Win win;
	void *base;
	int type = draw(2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
	MPI_Win_allocate(n * width, 1, MPI_INFO_NULL, comm, &base, &win);
	if (me == from) {
		MPI_Win_lock(type, to, 0, win); // rma-misuse: left-locked
		if (FAULT("locked-twice")) MPI_Win_lock(MPI_LOCK_SHARED, to, 0, win); // rma-misuse: locked-twice
		MPI_Put(out, n, basic, FAULT("other-target") ? from : to, 0, n, basic, win); // rma-misuse: other-target
		MPI_Win_flush(to, win);
		MPI_Get(out, n, basic, to, 0, n, basic, win);
		if (!FAULT("left-locked")) MPI_Win_unlock(to, win);
		if (FAULT("unlocked-twice")) MPI_Win_unlock(to, win); // rma-misuse: unlocked-twice
	}
	MPI_Barrier(comm);
	MPI_Win_free(&win);
}

static void exposure(void) {
	MPI_Win win;
	MPI_Group all, partner;
	void *base;
	MPI_Win_allocate(n * width, width, MPI_INFO_NULL, comm, &base, &win);
	MPI_Win_get_group(win, &all);
	MPI_Group_incl(all, 1, me == from ? &to : &from, &partner);
	if (me == to) MPI_Win_post(partner, 0, win);
	if (me == from) MPI_Win_start(partner, 0, win);
	if (me == from && FAULT("after-complete")) MPI_Win_complete(win);
	if (me == from) MPI_Put(out, n, basic, to, 0, n, basic, win); // rma-misuse: after-complete
	if (me == from && !FAULT("after-complete")) MPI_Win_complete(win);
	if (me == to) MPI_Win_wait(win);
	MPI_Group_free(&partner);
	MPI_Group_free(&all);
	MPI_Win_free(&win);
}

// Each wildcard has one sender that it can meet: by its tag, or since the next waits for its turn.
static void collect(void) {
	MPI_Request r;
	MPI_Status status;
	for (int i = 0; i < size; i++) {
		int own_tag = FAULT("one-tag") ? tag : tag + i;
		if (i != to && me == i) MPI_Send(out, n, basic, to, own_tag, comm);
		if (i != to && me == to) MPI_Recv(in, n, basic, MPI_ANY_SOURCE, own_tag, comm, &status); // message-race: one-tag
	}
	for (int i = 0; i < size; i++) {
		if (!FAULT("no-turns") || !i) MPI_Barrier(comm);
		if (i != to && me == i) MPI_Ssend(out, n, basic, to, tag + 4, comm);
		if (i != to && me == to) MPI_Irecv(in, n, basic, MPI_ANY_SOURCE, tag + 4, comm, &r); // message-race: no-turns
		if (i != to && me == to) MPI_Wait(&r, &status);
	}
	for (int i = 0; i < size; i++) {
		bool asks = i != to && !FAULT("unasked");
		if (asks && me == to) MPI_Send(NULL, 0, MPI_INT, i, tag + 5, comm);
		if (asks && me == i) MPI_Recv(NULL, 0, MPI_INT, to, tag + 5, comm, &status);
		if (i != to && me == i) MPI_Send(out, n, basic, to, tag + 6, comm);
		if (i != to && me == to) MPI_Recv(in, n, basic, MPI_ANY_SOURCE, tag + 6, comm, &status); // message-race: unasked
	}
}

static void *sum_in_thread(void *unused) {
	MPI_Allreduce(out, in, n, basic, MPI_MAX, comm); // thread-misuse: single funneled
	return unused;
}

static void worker(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, sum_in_thread, NULL);
	pthread_join(thread, NULL);
}

static void *listen_in_thread(void *unused) {
	MPI_Recv(in, n, basic, from, tag, comm, MPI_STATUS_IGNORE); // thread-misuse: serialized
	return unused;
}

static void listener(void) {
	pthread_t thread;
	if (me == from) MPI_Recv(in, n, basic, to, tag, comm, MPI_STATUS_IGNORE);
	if (me == from) MPI_Send(out, n, basic, to, tag, comm);
	if (me != to) return;
	pthread_create(&thread, NULL, listen_in_thread, NULL);
	usleep(100000);
	MPI_Send(out, n, basic, from, tag, comm); // thread-misuse: serialized
	pthread_join(thread, NULL);
}

#define EPISODE(name) {#name, name}
static const struct {
	const char *name;
	void (*play)(void);
} episodes[] = {
	EPISODE(transfer), EPISODE(layouts), EPISODE(records), EPISODE(packed), EPISODE(halo), EPISODE(notice),
	EPISODE(persistent), EPISODE(broadcast), EPISODE(reduction), EPISODE(gather), EPISODE(handles), EPISODE(output),
	EPISODE(topology), EPISODE(fences), EPISODE(locks), EPISODE(exposure), EPISODE(collect), EPISODE(worker), EPISODE(listener),
};

static bool names(const char *word, const char *episode) { return !strncmp(word, episode, strlen(episode)); }

static void play(const char *word, int place) {
	state = atoi(strchr(word, ':') + 1);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	int kind = draw(3), pair = draw(4);
	comm = MPI_COMM_WORLD;
	if (kind == 1) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	if (kind == 2) MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &comm);
	MPI_Comm_rank(comm, &me);
	MPI_Comm_size(comm, &size);
	MPI_Datatype types[] = {MPI_INT, MPI_FLOAT, MPI_DOUBLE, MPI_LONG_LONG};
	basic = types[pair], lookalike = types[pair ^ 1], width = pair < 2 ? 4 : 8;
	from = draw(size);
	to = (from + 1 + draw(size - 1)) % size;
	n = 2 + draw(MOST - 1), tag = 10 * place;
	for (size_t i = 0; i < sizeof episodes / sizeof *episodes; i++)
		if (names(word, episodes[i].name)) episodes[i].play();
	if (kind) MPI_Comm_free(&comm);
}

static void ending(void) {
	MPI_Finalize();
	if (FAULT("after-finalize")) MPI_Barrier(MPI_COMM_WORLD); // invalid-argument: after-finalize
}

static void beginning(int level) {
	int provided;
	if (FAULT("before-init")) MPI_Barrier(MPI_COMM_WORLD); // invalid-argument: before-init
	MPI_Init_thread(NULL, NULL, FAULT("single") ? MPI_THREAD_SINGLE : FAULT("funneled") ? MPI_THREAD_FUNNELED : FAULT("serialized") ? MPI_THREAD_SERIALIZED : level, &provided);
}

int main(int argc, char **argv) {
	int level = MPI_THREAD_SINGLE;
	for (int i = 3; i < argc; i++) {
		if (names(argv[i], "worker") && level != MPI_THREAD_MULTIPLE) level = MPI_THREAD_SERIALIZED;
		if (names(argv[i], "listener")) level = MPI_THREAD_MULTIPLE;
	}
	fault = argv[1];
	beginning(level);
	for (int i = 3; i < argc; i++) {
		fault = i - 3 == atoi(argv[2]) ? argv[1] : "";
		play(argv[i], i);
	}
	fault = argv[1];
	ending();
}
