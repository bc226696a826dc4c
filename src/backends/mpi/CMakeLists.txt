rollcall_folder(backends/mpi PUBLIC rollcall_backends rollcall_control PRIVATE MPI::MPI_C)
