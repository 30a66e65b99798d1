"""Spends a second of CPU time in Python, and another in long calls of a library."""

import hashlib
import time

from mpi4py import MPI


def interpret() -> None:
    end = time.thread_time() + 1
    while time.thread_time() < end:
        total = 0
        for i in range(100_000):
            total += i * i


def digest() -> None:
    data = b"x" * (64 << 20)
    end = time.thread_time() + 1
    while time.thread_time() < end:
        hashlib.sha512(data)


interpret()
MPI.COMM_WORLD.Barrier()
digest()
