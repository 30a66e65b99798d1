! Makes communicators through layers.c, and through a binding.
program layered
  use mpi
  implicit none
  interface
    subroutine set_up(depth) bind(c); use iso_c_binding
      integer(c_int), value :: depth
    end subroutine
  end interface
  integer :: error

  call MPI_Init(error)
  call set_up(0)
  call set_up(2)
  call set_up(100)
  call split()
  call MPI_Finalize(error)
contains
  subroutine split()
    integer :: part
    call MPI_Comm_split(MPI_COMM_WORLD, 0, 0, part, error)
    call MPI_Barrier(part, error)
  end subroutine
end program
