"""Exchanges Python objects on 2 ranks, and prints what rank 0 ends up with."""
from mpi4py import MPI


def exchange(comm: MPI.Intracomm) -> list[object]:
    other: int = 1 - comm.rank
    sent: MPI.Request = comm.isend({"from": comm.rank}, dest=other, tag=3)
    received: object = comm.recv(source=MPI.ANY_SOURCE)
    sent.wait()
    return [received, comm.bcast("x" * 9, root=1), comm.allreduce([comm.rank]), comm.gather("y" * (1 + comm.rank))]


def main() -> None:
    copy: MPI.Intracomm = MPI.COMM_WORLD.Dup()
    results: list[object] = exchange(copy) + exchange(MPI.COMM_WORLD)
    copy.Free()
    if MPI.COMM_WORLD.rank == 0:
        print(results)


main()
