rollcall_folder(login/launch PUBLIC rollcall_login_agent rollcall_login_hosts
                PRIVATE rollcall_collectives rollcall_ranks rollcall_report_terminal rollcall_store
                        rollcall_topology_file rollcall_tuning rollcall_workload)

# Nothing here links MPI, but mpirun and srun must be given the words for the one that the tests link.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_symbol_exists(MPICH_VERSION mpi.h ROLLCALL_HAVE_MPICH)
get_filename_component(mpi_folder "${MPIEXEC_EXECUTABLE}" DIRECTORY)
target_compile_definitions(rollcall_login_launch PRIVATE ROLLCALL_MPI_FOLDER="${mpi_folder}"
                           ROLLCALL_HAS_HYDRA=$<IF:$<BOOL:${ROLLCALL_HAVE_MPICH}>,true,false>)
