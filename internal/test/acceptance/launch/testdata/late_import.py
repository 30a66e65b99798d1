"""Rank 2 waits for a file before it imports mpi4py."""
import os
import time

while os.environ["OMPI_COMM_WORLD_RANK"] == "2" and not os.path.exists("mesh.ready"):
    time.sleep(0.2)

from mpi4py import MPI

MPI.COMM_WORLD.barrier()
