"""Rank 1 sleeps in a generator while rank 0 waits for it. The test reads the line numbers."""
import time

from mpi4py import MPI


def residuals(comm):
    if comm.rank == 1:
        time.sleep(600)
    yield comm.allreduce(1.0)


def solve():
    return sum(residuals(MPI.COMM_WORLD))


solve()
