rollcall_folder(kernels SOURCES host.cpp host_reduce.cpp pattern.cpp PUBLIC rollcall_core)
if(NOT ROLLCALL_SANITIZE)
    target_compile_options(rollcall_kernels PRIVATE -O3)
endif()

if(ROLLCALL_HAVE_CUDA)
    add_library(rollcall_device_kernels STATIC device.cu evidence.cu)
    target_link_libraries(rollcall_device_kernels PUBLIC rollcall_kernels CUDA::cudart)
    target_compile_options(rollcall_device_kernels PRIVATE -Xfatbin=-compress-all
                           $<$<BOOL:${ROLLCALL_WERROR}>:--Werror=all-warnings>)
endif()
