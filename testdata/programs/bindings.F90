! Calls for which a Fortran binding has work of its own to do, on 2 ranks, with "use mpi_f08".
program bindings
  use mpi_f08
  use iso_c_binding
  implicit none
  integer, asynchronous :: out(16), in(16)
  integer :: me, which
  type(MPI_Request) :: requests(2)
  type(MPI_Datatype) :: strided, types(2)
  type(MPI_Comm) :: ring
  type(MPI_Win) :: win
  type(MPI_File) :: file
  type(c_ptr) :: base
  out = 0
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [2], [.true.], .false., ring) ! want *:
  call MPI_Comm_set_name(ring, 'ring  ')
  call MPI_Type_vector(3, 1, 2, MPI_INTEGER, strided)
  call MPI_Type_commit(strided)
  call MPI_Irecv(in, 8, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, requests(2)) ! want *: comm=ring
  call MPI_Isend(out, 1, strided, 1 - me, 4, ring, requests(1))                      ! want *: bytes=12 type=vector
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)                                 ! want 0: ends=2 got=1/4/12
  call MPI_Ibarrier(MPI_COMM_WORLD, requests(2))                                     ! want *: begins=1
  call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE)                            ! want *: ends=1
  call MPI_Bcast(in(1:16:2), 8, MPI_INTEGER, 0, ring)                                ! want *: bytes=32
  types = MPI_INTEGER
  call MPI_Alltoallw(out, [2, 2], [0, 8], types, in, [2, 2], [0, 8], types, ring)    ! want *: sends=8,8
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 3, MPI_INTEGER, ring)   ! want *: bytes=12
  call MPI_Win_allocate(64_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, ring, base, win)      ! want *:
  call MPI_Win_fence(0, win)                                                         ! want *: kind=window
  call MPI_Put(out, 2, MPI_INTEGER, 1 - me, 0_MPI_ADDRESS_KIND, 2, MPI_INTEGER, win) ! want *: bytes=8
  call MPI_Win_fence(0, win)
  call MPI_Win_free(win)
  call MPI_File_open(ring, 'data', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file) ! want *:
  call MPI_File_write_all(file, out, 5, MPI_INTEGER, MPI_STATUS_IGNORE)                    ! want *: bytes=20 comm=data
  call MPI_File_close(file)
  call MPI_Finalize()
end program
