if(NOT ROLLCALL_HAVE_CUDA)
    return()
endif()

add_executable(gpu_kernel_bench main.cpp timed_gpu.cpp)
target_link_libraries(gpu_kernel_bench PRIVATE rollcall_device_kernels)
set_target_properties(gpu_kernel_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set_property(GLOBAL APPEND PROPERTY ROLLCALL_PROGRAMS_IN_bin gpu_kernel_bench)
