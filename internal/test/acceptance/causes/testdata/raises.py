"""Rank 1 raises an exception while the other waits."""

from mpi4py import MPI


def load() -> None:
    raise ValueError("the mesh is empty")


MPI.COMM_WORLD.Barrier()
if MPI.COMM_WORLD.rank == 1:
    load()
MPI.COMM_WORLD.Barrier()
