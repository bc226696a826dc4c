file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(ROLLCALL_HAVE_CUDA)
    list(FILTER sources EXCLUDE REGEX "/without_cuda.cpp$")
    set(libraries rollcall_device_kernels nccl_headers)
else()
    set(sources without_cuda.cpp)
endif()
rollcall_folder(vendors/nvidia SOURCES ${sources} PUBLIC rollcall_backends rollcall_control
                PRIVATE ${libraries} ${CMAKE_DL_LIBS})
