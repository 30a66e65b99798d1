package hangs

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// The generator writes C programs of random steps. Each step is correct by itself on all ranks, so
// any sequence of them is. In a step's text, COMM, ROOT, TAG, COUNT and SHIFT are drawn at random.
const (
	prologue = `#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#define W MPI_COMM_WORLD
#define I MPI_INT
#define ON(c, shift) MPI_Comm_rank(c, &me), MPI_Comm_size(c, &n), to = (me + shift % (n - 1) + 1) % n, from = (me + n - shift % (n - 1) - 1) % n
static int out[1 << 19], in[1 << 19], more[1 << 19];
int main(int argc, char **argv) {
    int rank, me, n, to, from, k, *cell;
    MPI_Comm copy, half;
    MPI_Request r[4];
    MPI_Status s[4];
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(W, &rank);
    MPI_Comm_dup(W, &copy);
    MPI_Comm_split(W, rank % 2, -rank, &half);
    MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, W, &cell, &win);
`
	epilogue = `    MPI_Barrier(W);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
`
	halo = `MPI_Irecv(in, COUNT, I, from, TAG, COMM, r); MPI_Irecv(more, COUNT, I, to, TAG + 1, COMM, r + 1);
		MPI_Isend(out, COUNT, I, to, TAG, COMM, r + 2); MPI_Isend(out, COUNT, I, from, TAG + 1, COMM, r + 3); `
	serialPhase = `if (me == ROOT) usleep(1700000); MPI_Bcast(in, COUNT, I, ROOT, COMM);`
)

var correctSteps = []string{
	`MPI_Barrier(COMM);`,
	`MPI_Bcast(in, COUNT, I, ROOT, COMM);`,
	`MPI_Reduce(out, in, COUNT, I, MPI_MAX, ROOT, COMM);`,
	`MPI_Allreduce(MPI_IN_PLACE, in, COUNT, I, MPI_BOR, COMM);`,
	`MPI_Gather(me == ROOT ? MPI_IN_PLACE : out, me == ROOT ? 0 : COUNT, I, in, me == ROOT ? COUNT : 0, I, ROOT, COMM);`,
	`MPI_Scatter(out, COUNT, I, in, COUNT, I, ROOT, COMM);`,
	`MPI_Alltoall(out, COUNT, I, in, COUNT, I, COMM);`,
	`MPI_Scan(out, in, 1, I, MPI_SUM, COMM);`,
	`{ int c[8], d[8]; for (k = 0; k < n; k++) c[k] = k, d[k] = 8 * k; MPI_Allgatherv(out, me, I, in, c, d, I, COMM); }`,
	`MPI_Iallreduce(out, in, COUNT, I, MPI_SUM, COMM, r); MPI_Ibarrier(W, r + 1); MPI_Waitall(2, r, s);`,
	`MPI_Sendrecv(out, COUNT, I, to, TAG, in, COUNT, I, from, MPI_ANY_TAG, COMM, s);`,
	halo + `MPI_Waitall(4, r, s);`,
	halo + `for (int i = 0; i < 4; i++) MPI_Waitany(4, r, &k, s);`,
	halo + `for (k = 0; !k; usleep(100)) MPI_Testall(4, r, &k, s);`,
	`if (me > 0) MPI_Recv(in, COUNT, I, me - 1, TAG, COMM, s); MPI_Ssend(out, COUNT, I, me + 1 < n ? me + 1 : MPI_PROC_NULL, TAG, COMM);`,
	`if (me != ROOT) MPI_Send(out, COUNT, I, ROOT, TAG, COMM); else for (k = 1; k < n; k++) MPI_Recv(in, COUNT, I, MPI_ANY_SOURCE, TAG, COMM, MPI_STATUS_IGNORE);`,
	`MPI_Isend(out, COUNT, I, to, TAG, COMM, r); MPI_Probe(from, TAG, COMM, s); MPI_Recv(in, COUNT, I, from, TAG, COMM, s); MPI_Wait(r, s);`,
	`MPI_Recv_init(in, COUNT, I, from, TAG, COMM, r); MPI_Send_init(out, COUNT, I, to, TAG, COMM, r + 1);
		for (k = 0; k < 3; k++) MPI_Startall(2, r), MPI_Waitall(2, r, s); MPI_Request_free(r); MPI_Request_free(r + 1);`,
	`MPI_Irecv(in, 1, I, from, TAG, COMM, r); MPI_Cancel(r); MPI_Wait(r, s); MPI_Barrier(COMM);`,
	`MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); MPI_Accumulate(out, 1, I, 0, 0, 1, I, MPI_SUM, win); MPI_Win_unlock(0, win);`,
	`if (me == ROOT) usleep(20000);`,
}

// A fault is a step that goes wrong on the rank for which BAD is true.
type fault struct {
	name, step string
	kinds      []string
	// shared says that the trace can't tell the faulty rank from its one partner.
	shared bool
}

var (
	stuckMessage = []string{"deadlock", "unmatched-message"}
	mismatch     = []string{"collective-mismatch"}
	exited       = []string{"rank-exited"}
)

var faults = []fault{
	{"extra-barrier", `if (BAD) MPI_Barrier(COMM); MPI_Allreduce(out, in, COUNT, I, MPI_SUM, COMM);`, mismatch, false},
	{"wrong-tag", `MPI_Sendrecv(out, COUNT, I, to, BAD ? TAG + 1 : TAG, in, COUNT, I, from, TAG, COMM, s); MPI_Barrier(W);`, stuckMessage, true},
	{"exit", `if (BAD) exit(3);`, exited, false},
	{"skipped-halo", `if (!BAD) { ` + strings.NewReplacer("from", "(me + n - 1) % n", "to,", "(me + 1) % n,").Replace(halo) +
		`MPI_Waitall(4, r, s); } MPI_Barrier(W);`, stuckMessage, false},
	{"endless-loop", `for (volatile int spin = BAD; spin;) {}`, []string{"rank-outside-mpi"}, false},
	{"wrong-root", `MPI_Bcast(in, COUNT, I, BAD ? (ROOT + 1) % n : ROOT, COMM);`, mismatch, false},
	{"skipped-send", `MPI_Irecv(in, COUNT, I, from, TAG, COMM, r); if (!BAD) MPI_Send(out, COUNT, I, to, TAG, COMM); MPI_Wait(r, s);`, stuckMessage, true},
	{"crash", `if (BAD) raise(SIGSEGV);`, exited, false},
	{"wrong-communicator", `MPI_Allreduce(out, in, COUNT, I, MPI_SUM, BAD ? copy : W);`, []string{"deadlock"}, false},
	{"wrong-operation", `MPI_Allreduce(out, in, COUNT, I, BAD ? MPI_MAX : MPI_SUM, COMM);`, mismatch, false},
	{"early-finalize", `if (BAD) return MPI_Finalize();`, exited, false},
	{"skipped-receive", `MPI_Issend(out, COUNT, I, to, TAG, COMM, r); if (!BAD) MPI_Recv(in, COUNT, I, from, TAG, COMM, s); MPI_Wait(r, s); MPI_Barrier(W);`, stuckMessage, true},
	{"wrong-size", `MPI_Bcast(in, BAD ? COUNT + 1 : COUNT, I, ROOT, COMM);`, mismatch, false},
	{"abort", `if (BAD) MPI_Abort(W, 4);`, exited, false},
}

// A program is correct, and has a twin with one fault.
type program struct {
	ranks           int
	correct, faulty string
	fault           fault
	culprit         int
}

// generate makes the program of a seed. Successive seeds go through the faults in turn.
func generate(seed uint64) program {
	random := rand.New(rand.NewPCG(seed, 0))
	p := program{ranks: 4 + random.IntN(2), fault: faults[seed%uint64(len(faults))]}
	p.culprit = random.IntN(p.ranks)
	tag := 0
	fill := func(step string, comms ...string) string {
		tag += 2
		return strings.NewReplacer(
			"MPI_ANY_TAG", "MPI_ANY_TAG", "TAG", fmt.Sprint(tag), "COMM", comms[random.IntN(len(comms))],
			"ROOT", fmt.Sprintf("(%d %% n)", random.IntN(8)), "SHIFT", fmt.Sprint(random.IntN(8)),
			"COUNT", fmt.Sprint([]int{1, 100, 50_000}[random.IntN(3)]),
		).Replace("    ON(COMM, SHIFT);\n    " + step + "\n")
	}
	steps := make([]string, 10+random.IntN(15))
	for i := range steps {
		steps[i] = fill(correctSteps[random.IntN(len(correctSteps))], "W", "copy", "half")
	}
	at := random.IntN(len(steps))
	before, after := prologue+strings.Join(steps[:at], ""), strings.Join(steps[at:], "")+epilogue
	step := fill(p.fault.step, "W", "copy")
	p.faulty = before + strings.ReplaceAll(step, "BAD", fmt.Sprintf("(rank == %d)", p.culprit)) + after
	if seed%4 == 0 {
		step += fill(serialPhase, "W", "half")
	}
	p.correct = before + strings.ReplaceAll(step, "BAD", "0") + after
	return p
}
