cmake_minimum_required(VERSION 3.22)
project(Rollcall VERSION 0.1.0 DESCRIPTION "Tests for GPU collectives" LANGUAGES C CXX)

option(ROLLCALL_TESTS "Build the tests" OFF)
option(ROLLCALL_WERROR "Treat compiler warnings as errors" OFF)
option(ROLLCALL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Compiler)
include(Cuda)
include(Dependencies)
include(Folder)

foreach(folder src/core kernels src/collectives src/launch src/judge src/locate src/logs src/job src/backends src/measure
               src/transport src/experiments src/store src/process src/hosts
               src/diagnose src/report src/campaign src/campaign/matrix src/apps/collective src/apps/rollcall
               src/apps/gpu_kernel_bench src/apps/manual)
    add_subdirectory(${folder})
endforeach()
include(Install)
include(Package)

if(ROLLCALL_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
