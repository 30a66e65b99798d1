"""Rank 1 waits for a child in the way that the argument names, and rank 0 for rank 1."""
import multiprocessing
import os
import signal
import subprocess
import sys
import time

from mpi4py import MPI


def convert(n: int) -> None:
    while n == 1:
        time.sleep(60)  # the child hangs


def crash() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


fork = multiprocessing.get_context("fork")
way = sys.argv[1] if MPI.COMM_WORLD.rank == 1 else ""
if way == "system":
    os.system("sleep 600 0.$((4000+321)); true")
elif way == "popen":
    os.popen("sleep 600 | cat").read()
elif way == "communicate":
    subprocess.run(["sleep", "600"], capture_output=True, timeout=600, check=True)
elif way == "full":
    subprocess.Popen(["yes"], stdout=subprocess.PIPE).wait()
elif way == "pool":
    fork.Pool(2).map(convert, range(4))
elif way == "dead":
    queue = fork.Queue()
    fork.Process(target=crash).start()
    queue.get()
MPI.COMM_WORLD.Barrier()
