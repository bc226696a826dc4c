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

add_subdirectory(kernels)
foreach(folder core system yaml layout topology_file store nccl_log importer judge compare history
               tuning tuning/search workload job_logs/dumps job_logs/culprits job_logs/steps job_logs/messages job_logs
               report/model report/terminal report/page report/export
               collectives ranks control backends backends/mpi vendors identity measure transport runner programs
               login/hosts login/agent login/launch login/matrix login/check login/check/gate login/results
               vendors/nvidia/tuner_plugin apps/test apps/rollcall apps/manual)
    add_subdirectory(src/${folder})
endforeach()
include(Install)
include(Package)

if(ROLLCALL_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
