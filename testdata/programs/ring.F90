! The same calls as ring.c, on 2 ranks: with -DMPIF_H, with -DMPI_F08, or else with "use mpi".
module halo
#if defined(MPI_F08)
  use mpi_f08
#define REQUEST type(MPI_Request)
#elif !defined(MPIF_H)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
#ifndef REQUEST
#define REQUEST integer
#endif
contains
  subroutine exchange(me)
    integer, intent(in) :: me
    double precision, asynchronous :: out(16), in(16)
    REQUEST :: request
    integer :: i, e
    out = 0
    do i = 1, 3
      call MPI_Irecv(in, 16, MPI_REAL8, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, request, e) ! want *: calls=3 function=halo::exchange
      call MPI_Send(out, 10, MPI_DOUBLE_PRECISION, 1 - me, 5, MPI_COMM_WORLD, e)       ! want *: calls=3 bytes=80
      call MPI_Wait(request, MPI_STATUS_IGNORE, e)                                     ! want 0: calls=3 got=1/5/80; 1: calls=3
    end do
    call MPI_Allreduce(MPI_IN_PLACE, out, 2, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, e)    ! want *: bytes=16 op=MPI_SUM
    call MPI_Bcast(out, 7, MPI_REAL8, 1, MPI_COMM_WORLD, e)                            ! want *: bytes=56 peer=1
  end subroutine
end module

program ring
  use halo
  implicit none
  integer :: me, e
  ! gfortran 12 gives some calls whose only argument is a variable the line of the program's start.
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, e)
  call exchange(me)
  call MPI_Finalize(e)
end program
