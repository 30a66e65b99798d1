"""Writes a file with h5py. The argument names a fault of the last rank; without one it is healthy."""
import sys

import h5py
from mpi4py import MPI

world = MPI.COMM_WORLD
fault = sys.argv[1] if sys.argv[1:] and world.rank == world.size - 1 else ""


def save(file: h5py.File) -> None:
    field = file.create_dataset("field", (world.size, 100), "f8")
    if fault == "dataset":
        file.create_dataset("log", (1000,), "f8")  # dataset
    if fault == "attribute":
        file.attrs["step"] = 7  # attribute
    if fault == "raise":
        raise ValueError("the field is not finite")  # raise
    if fault != "skip":
        with field.collective:
            field[world.rank] = world.rank  # skip


if fault != "open":
    with h5py.File("out.h5", "w", driver="mpio", comm=world) as out:  # open
        save(out)
        if fault == "flush":
            out.flush()  # flush
world.Barrier()
