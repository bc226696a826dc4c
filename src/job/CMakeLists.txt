rollcall_folder(job SOURCES mpi_check.cpp mpi_job.cpp PUBLIC rollcall_core PRIVATE MPI::MPI_C)
