# The libraries that every build needs. FindMPI honours MPI_HOME.

find_package(MPI 3.1 REQUIRED COMPONENTS C)
# Only the C interface is used. The C++ bindings left the standard with MPI 3.
target_compile_definitions(MPI::MPI_C INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
find_package(CLI11 2 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(Iconv REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(yaml-cpp 0.7 REQUIRED)
# The target of yaml-cpp has had a namespace only since 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
    add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

# Neither of these installs a CMake package.
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
add_library(asio_headers INTERFACE IMPORTED)
target_include_directories(asio_headers INTERFACE ${ASIO_INCLUDE_DIR})
target_compile_definitions(asio_headers INTERFACE ASIO_STANDALONE)
target_link_libraries(asio_headers INTERFACE Threads::Threads)

find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)
add_library(hwloc_library INTERFACE IMPORTED)
target_include_directories(hwloc_library INTERFACE ${HWLOC_INCLUDE_DIR})
target_link_libraries(hwloc_library INTERFACE ${HWLOC_LIBRARY})
