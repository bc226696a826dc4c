find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# The ENVIRONMENT_MODIFICATION of every test that starts several ranks. support/sleeping_yield.c gives the reason.
set(preload_sleeping_yield LD_PRELOAD=path_list_append:${CMAKE_CURRENT_BINARY_DIR}/support/libsleeping_yield.so)
if(CMAKE_CURRENT_BINARY_DIR MATCHES "[ :]") # LD_PRELOAD cannot hold such a path
    set(preload_sleeping_yield LD_PRELOAD=reset:)
endif()

# A first run of ctest has no recorded times, so the long tests state theirs as COST, in seconds, and start first.
foreach(folder support simulator fake_gpu unit system tuner_plugin reader browser aws bundle install jobs docs setup cluster bench fuzz)
    add_subdirectory(${folder})
endforeach()
