! Writes a file with parallel HDF5. The argument names a fault of the last rank; without one it is healthy.
program checkpoint
  use mpi
  use hdf5
  implicit none
  character(16) :: fault = ''
  integer :: rank, ranks, error
  integer(hid_t) :: access, file

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  if (rank == ranks - 1) call get_command_argument(1, fault)
  call h5open_f(error)
  call h5pcreate_f(H5P_FILE_ACCESS_F, access, error)
  call h5pset_fapl_mpio_f(access, MPI_COMM_WORLD, MPI_INFO_NULL, error)
  call h5fcreate_f('out.h5', H5F_ACC_TRUNC_F, file, error, access_prp=access)
  call save_field()
  if (fault /= 'close') call h5fclose_f(file, error) ! close
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call h5pclose_f(access, error)
  call h5close_f(error)
  call MPI_Finalize(error)

contains

  subroutine save_field()
    integer(hid_t) :: space, mine, field, log, transfer
    integer(hsize_t) :: one(1) = 1
    call h5screate_simple_f(1, one*ranks, space, error)
    call h5screate_simple_f(1, one, mine, error)
    call h5dcreate_f(file, 'field', H5T_NATIVE_INTEGER, space, field, error)
    if (fault == 'dataset') then
      call h5dcreate_f(file, 'log', H5T_NATIVE_INTEGER, space, log, error) ! dataset
      call h5dclose_f(log, error)
    end if
    call h5sselect_hyperslab_f(space, H5S_SELECT_SET_F, one*rank, one, error)
    call h5pcreate_f(H5P_DATASET_XFER_F, transfer, error)
    call h5pset_dxpl_mpio_f(transfer, H5FD_MPIO_COLLECTIVE_F, error)
    if (fault /= 'skip') call h5dwrite_f(field, H5T_NATIVE_INTEGER, [rank], one, error, mine, space, transfer) ! skip
    call h5dclose_f(field, error)
  end subroutine
end program
