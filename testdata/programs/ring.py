"""The same calls as ring.c, on 2 ranks."""
from array import array

import mpi4py

mpi4py.rc.threads = False  # so that it calls MPI_Init, as the others do
from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD
out, into = array("d", [0] * 16), array("d", [0] * 16)
for _ in range(3):
    request = world.Irecv(into, MPI.ANY_SOURCE, 5)
    world.Send(out[:10], 1 - world.rank, 5)
    request.Wait()
world.Allreduce(MPI.IN_PLACE, out[:2])
world.Bcast(out[:7], 1)
