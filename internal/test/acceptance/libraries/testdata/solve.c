// A solver's outline on PETSc. The argument names a fault of the last rank; without one it is healthy.
#include <petscksp.h>
#include <string.h>
#include <time.h>

static const char *fault = "";

static int planted(const char *name) { return strcmp(fault, name) == 0; }

static PetscErrorCode assemble(Mat *matrix, PetscInt size) {
	PetscInt first, end;
	PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, size, size, 3, NULL, 3, NULL, matrix));
	PetscCall(MatGetOwnershipRange(*matrix, &first, &end));
	if (planted("return")) return 0;
	for (PetscInt row = first; row < end; row++) {
		PetscCall(MatSetValue(*matrix, row, row, 4, INSERT_VALUES));
		PetscCall(MatSetValue(*matrix, row, (row + 1) % size, -1, INSERT_VALUES));
	}
	PetscCall(MatAssemblyBegin(*matrix, MAT_FINAL_ASSEMBLY)); // return
	PetscCall(MatAssemblyEnd(*matrix, MAT_FINAL_ASSEMBLY));
	return 0;
}

// It counts CPU time, so that a loaded machine gives as many samples.
__attribute__((noinline)) static void refine(void) {
	volatile double sum = 0;
	for (clock_t end = clock() + 2 * CLOCKS_PER_SEC; clock() < end;)
		for (int i = 0; i < 1000000; i++) sum += i;
}

int main(int argc, char **argv) {
	int rank, size;
	Mat matrix;
	Vec x, b;
	KSP solver;
	PetscReal norm, largest;
	PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
	MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
	MPI_Comm_size(PETSC_COMM_WORLD, &size);
	if (argc > 1 && rank == size - 1) fault = argv[1];

	PetscCall(assemble(&matrix, 300));
	PetscCall(MatCreateVecs(matrix, &x, &b));
	PetscCall(VecSetRandom(b, NULL));
	if (planted("late")) refine();
	if (planted("order")) PetscCall(VecMax(b, NULL, &largest));
	if (!planted("skip")) PetscCall(VecNorm(b, NORM_2, &norm)); // skip, order, late
	if (!planted("order")) PetscCall(VecMax(b, NULL, &largest));
	PetscCall(KSPCreate(PETSC_COMM_WORLD, &solver));
	PetscCall(KSPSetOperators(solver, matrix, matrix));
	if (planted("extra")) PetscCall(VecView(b, PETSC_VIEWER_STDOUT_WORLD)); // extra
	if (planted("tolerance")) PetscCall(KSPSetTolerances(solver, 1e-1, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
	PetscCall(KSPSolve(solver, b, x)); // tolerance

	PetscCall(KSPDestroy(&solver));
	PetscCall(VecDestroy(&x));
	PetscCall(VecDestroy(&b));
	PetscCall(MatDestroy(&matrix));
	return PetscFinalize();
}
