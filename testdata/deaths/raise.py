"""raise WAY RANK STEP: as die.c, with an exception that nothing catches. Run it with python -m mpi4py."""

import sys

from mpi4py import MPI


def main(victim: int, fatal: int) -> None:
    cells: dict[int, int] = {}
    for step in range(fatal + 3):
        cells[step] = MPI.COMM_WORLD.allreduce(step)
        if MPI.COMM_WORLD.rank == victim and step == fatal:
            print(cells[step + 1])


main(int(sys.argv[2]), int(sys.argv[3]))
