// Rank 1 gives up in the way that the argument names, while the others wait. With any other argument
// the job goes on until it is ended.
#include <mpi.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

static void load(const std::string &how) {
    if (how == "exit" || how == "MPI_Abort") std::fputs("cannot read mesh.dat\n", stderr);
    assert(how != "assert");
    if (how == "abort") std::abort();
    if (how == "throw") throw std::runtime_error("the mesh is empty");
    if (how == "exit") std::exit(3);
    if (how == "MPI_Abort") MPI_Abort(MPI_COMM_WORLD, 4);
}

int main(int argc, char **argv) {
    int me;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    for (int step = 0;; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (me == 0 && step == 1) std::fputs("running\n", stderr);
        if (me == 1 && step == 3) load(argv[1]);
        usleep(20000);
    }
}
