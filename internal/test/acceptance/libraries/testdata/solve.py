"""A solver's outline on petsc4py. The argument names a fault of the last rank; without one it is healthy."""
import sys

from petsc4py import PETSc

world = PETSc.COMM_WORLD
fault = sys.argv[1] if sys.argv[1:] and world.rank == world.size - 1 else ""


def log_residual(residual: PETSc.Vec) -> None:
    print("residual", residual.norm())  # extra


def assemble(size: int) -> PETSc.Mat:
    matrix = PETSc.Mat().createAIJ(size, nnz=3)
    for row in range(*matrix.getOwnershipRange()):
        matrix[row, row] = 4
        matrix[row, (row + 1) % size] = -1
    if fault != "skip":
        matrix.assemble()  # skip
    return matrix


def main() -> None:
    matrix = assemble(300)
    world.barrier()
    x, b = matrix.createVecs()
    b.setRandom()
    if fault == "extra":
        log_residual(b)
    world.barrier()
    if fault == "raise":
        raise ValueError("no such boundary")
    while fault == "loop": pass  # loop
    if fault == "create":
        PETSc.Vec().createMPI(30)  # create
    if fault != "multiply":
        matrix.mult(b, x)  # multiply, raise
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.solve(b, x)


main()
