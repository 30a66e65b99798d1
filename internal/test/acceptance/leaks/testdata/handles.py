"""Leaves one communicator. mpi4py frees its own in callbacks."""

from mpi4py import MPI

world = MPI.COMM_WORLD
world.allreduce(1)
for _ in range(200):
    copy = world.Dup()
    copy.allreduce(1)
    copy.Free()
kept = world.Dup()  # left
