"""A pool of spawned workers. Arguments: the number of workers, and "hang" or "idle"."""
import os
import sys
import time

from mpi4py.futures import MPIPoolExecutor


def work(n: int, hang: bool) -> int:
    while hang and n == 3:
        time.sleep(60)  # the worker hangs
    return n


if __name__ == "__main__":
    with MPIPoolExecutor(int(sys.argv[1])) as pool:
        total = sum(pool.map(work, range(6), [sys.argv[2] == "hang"] * 6))
        while sys.argv[2] == "idle" and not os.path.exists("go"):
            sum(range(100_000))
        print("total", total)
