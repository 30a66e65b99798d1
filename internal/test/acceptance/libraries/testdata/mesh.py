"""Plain mpi4py. The argument names a fault of the last rank; without one it is healthy."""
import atexit
import functools
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
fault = sys.argv[1] if sys.argv[1:] and world.rank == world.size - 1 else ""


class Mesh:
    @functools.cached_property
    def cells(self) -> int:
        return world.allreduce(100)  # lazy


class Log:
    def __del__(self) -> None:
        world.Barrier()  # destructor


def summarize() -> None:
    world.gather("done")


def step() -> None:
    if fault == "raise":
        raise ValueError("negative density")
    if fault == "exit":
        sys.exit()
    if fault != "skip":
        world.allreduce(1.0)  # skip, exit
    world.bcast("go on")


mesh, log = Mesh(), Log()
if fault == "exit":
    atexit.register(summarize)
if fault == "lazy":
    print(mesh.cells)
if fault == "destructor":
    log = None
world.Barrier()
for _ in range(3):
    step()
log = None
