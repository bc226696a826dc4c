# A test that preloads the shim replaces LD_PRELOAD, so the shim includes the library that was there.
add_library(mpi_shim MODULE mpi_shim.cpp ../support/sleeping_yield.c)
target_link_libraries(mpi_shim PRIVATE MPI::MPI_C)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(mpi_shim|device_kernels_test|device_products_test|shared_device_test)\\.cpp$")
add_executable(system_tests ${sources})
target_link_libraries(system_tests PRIVATE rollcall_backends_mpi rollcall_control rollcall_judge rollcall_store test_support GTest::gmock_main)
get_filename_component(mpi_bin "${MPIEXEC_EXECUTABLE}" DIRECTORY)
# The mpirun of Debian 13 crashes when it is given two programs.
execute_process(COMMAND ${mpi_bin}/mpirun --allow-run-as-root --oversubscribe -np 1 true : -np 1 true
                RESULT_VARIABLE outcome OUTPUT_QUIET ERROR_QUIET TIMEOUT 30)
if(outcome MATCHES "Segmentation fault")
    configure_file(mpirun.sh.in wrapper/mpirun @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(mpi_bin ${CMAKE_CURRENT_BINARY_DIR}/wrapper:${mpi_bin})
endif()
set_property(SOURCE programs.cpp PROPERTY COMPILE_DEFINITIONS
             ROLLCALL_SOURCE="${PROJECT_SOURCE_DIR}" ROLLCALL_BUILD="${PROJECT_BINARY_DIR}" ROLLCALL_MPI_BIN="${mpi_bin}"
             ROLLCALL_MPI_SHIM="$<TARGET_FILE:mpi_shim>" ROLLCALL_HAVE_CUDA=$<IF:$<BOOL:${ROLLCALL_HAVE_CUDA}>,true,false>)

gtest_discover_tests(system_tests TEST_PREFIX system. TEST_FILTER -Large.* NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS system TIMEOUT 600 ENVIRONMENT_MODIFICATION ${preload_sleeping_yield})
gtest_discover_tests(system_tests TEST_PREFIX system. TEST_FILTER Large.* DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS large RESOURCE_LOCK memory TIMEOUT 600 COST 50
                                ENVIRONMENT_MODIFICATION ${preload_sleeping_yield})

if(ROLLCALL_HAVE_CUDA)
    add_executable(device_kernels_test device_kernels_test.cpp device_products_test.cpp)
    target_link_libraries(device_kernels_test PRIVATE rollcall_vendors rollcall_device_kernels rollcall_backends_mpi
                          rollcall_programs_burn_products test_support GTest::gmock_main)
    add_test(NAME system.DeviceKernels COMMAND ${PROJECT_SOURCE_DIR}/tests/fake_gpu/with-fake-gpus $<TARGET_FILE:device_kernels_test>)

    add_executable(shared_device_test shared_device_test.cpp)
    target_link_libraries(shared_device_test PRIVATE rollcall_vendors rollcall_measure rollcall_device_kernels nccl_headers
                          GTest::gmock_main)
    add_test(NAME system.SharedDevice COMMAND ${PROJECT_SOURCE_DIR}/tests/fake_gpu/with-fake-gpus $<TARGET_FILE:shared_device_test>)
    set_tests_properties(system.DeviceKernels system.SharedDevice
                         PROPERTIES LABELS system ENVIRONMENT FAKE_GPU_LIBS=${PROJECT_BINARY_DIR}/fake_gpu)
endif()
