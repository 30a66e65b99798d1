! Integers are received as reals, and doubles under another name.
program signatures
  use mpi
  implicit none
  integer :: rank, ierr, counts(3)
  double precision :: values(2)

  counts = 1
  values = 1
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 0) call MPI_Send(counts, 3, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, ierr)
  if (rank == 1) call MPI_Recv(counts, 3, MPI_REAL, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  call MPI_Bcast(values, 2, merge(MPI_REAL8, MPI_DOUBLE_PRECISION, rank == 0), 0, MPI_COMM_WORLD, ierr)
  call MPI_Finalize(ierr)
end program signatures
