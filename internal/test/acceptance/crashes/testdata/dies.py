"""The last rank ends in the way that the argument names, on the line that is marked with it."""

import ctypes
import faulthandler
import sys

from mpi4py import MPI


def end(how: str) -> None:
    if how == "raise":
        raise ValueError("no mesh")  # raise
    faulthandler.enable()
    ctypes.string_at(8)  # null


if MPI.COMM_WORLD.rank == MPI.COMM_WORLD.size - 1:
    end(sys.argv[1])
MPI.COMM_WORLD.Barrier()
