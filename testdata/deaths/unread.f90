! unread WAY RANK STEP: as die.c, with an input file that is missing.
program unread
  use mpi
  implicit none
  integer :: rank, total, victim, fatal, step, ierror
  character(len=16) :: word

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call get_command_argument(2, word)
  read (word, *) victim
  call get_command_argument(3, word)
  read (word, *) fatal
  do step = 0, fatal + 2
    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    if (rank == victim .and. step == fatal) open (10, file='absent.dat', status='old')
  end do
  call MPI_Finalize(ierror)
end program unread
