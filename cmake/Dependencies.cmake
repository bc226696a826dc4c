# The libraries that every build needs. FindMPI honours MPI_HOME.

find_package(MPI 3.1 REQUIRED COMPONENTS C)
# Only the C interface is used. The C++ bindings left the standard with MPI 3.
target_compile_definitions(MPI::MPI_C INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
find_package(CLI11 2 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
