if(NOT ROLLCALL_HAVE_CUDA)
    return()
endif()

# nodelete: a thread that serves a unique id may outlive dlclose.
function(stand_in name version exports)
    add_library(fake_${name} SHARED ${ARGN})
    set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} LINK_DEPENDS ${exports}
                                                  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_gpu)
    target_include_directories(fake_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(fake_${name} PUBLIC nccl_headers PRIVATE fmt::fmt Threads::Threads)
    target_link_options(fake_${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
endfunction()

set(common common/diagnostics.cpp common/machine.cpp common/model_file.cpp common/settings.cpp)

configure_file(cuda/exports.map.in cuda_exports.map @ONLY)
stand_in(cudart ${CUDAToolkit_VERSION_MAJOR} ${CMAKE_CURRENT_BINARY_DIR}/cuda_exports.map
         ${common} cuda/capacity.cpp cuda/capture.cpp cuda/copy.cpp cuda/device.cpp
         cuda/errors.cpp cuda/event.cpp cuda/graph.cpp cuda/launch.cpp cuda/memory.cpp cuda/stream.cpp cuda/cpu_kernels.cpp
         common/fault_text.cpp cuda/clock.cpp cuda/fault_count.cpp cuda/load.cpp cuda/traffic.cpp)
target_link_libraries(fake_cudart PRIVATE rollcall_kernels)

file(GLOB nccl_sources CONFIGURE_DEPENDS nccl/*.cpp)
stand_in(nccl 2 ${CMAKE_CURRENT_SOURCE_DIR}/nccl/exports.map ${nccl_sources})
target_link_libraries(fake_nccl PRIVATE fake_cudart ${CMAKE_DL_LIBS})

# They have a folder of their own, so that a test chooses whether NCCL can find them.
function(site_plugin kind)
    add_library(nccl-${kind}-site MODULE ${ARGN})
    set_target_properties(nccl-${kind}-site PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_gpu/plugins)
    target_include_directories(nccl-${kind}-site PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(nccl-${kind}-site PRIVATE fmt::fmt)
    add_dependencies(fake_nccl nccl-${kind}-site)
endfunction()

site_plugin(profiler site/profiler.cpp)
site_plugin(tuner site/tuner.cpp)
site_plugin(net site/net.cpp site/tuner.cpp)

stand_in(nvidia-ml 1 ${CMAKE_CURRENT_SOURCE_DIR}/nvml/exports.map
         nvml/events.cpp nvml/health.cpp nvml/identity.cpp nvml/nvml.cpp nvml/script.cpp nvml/sensors.cpp)
target_link_libraries(fake_nvidia-ml PRIVATE fake_cudart)

stand_in(host 1 ${CMAKE_CURRENT_SOURCE_DIR}/host/exports.map ${common} host/file_tree.cpp host/redirect.cpp)
set_target_properties(fake_host PROPERTIES OUTPUT_NAME fake_host)
# It is also loaded into shells and launchers, so it must not link the sanitizers.
target_compile_options(fake_host PRIVATE -fno-sanitize=all)
target_link_options(fake_host PRIVATE -fno-sanitize=all)
target_link_libraries(fake_host PRIVATE ${CMAKE_DL_LIBS})

if(NOT ROLLCALL_SANITIZE)
    set_source_files_properties(cuda/cpu_kernels.cpp nccl/arithmetic.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()

add_custom_target(fake_gpu DEPENDS fake_cudart fake_host fake_nccl fake_nvidia-ml)

find_path(CUBLASLT_INCLUDE_DIR cublasLt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(CUBLASLT_INCLUDE_DIR)
    file(GLOB cublas_sources CONFIGURE_DEPENDS cublas/*.cpp)
    stand_in(cublasLt ${CUDAToolkit_VERSION_MAJOR} ${CMAKE_CURRENT_SOURCE_DIR}/cublas/exports.map ${cublas_sources})
    target_include_directories(fake_cublasLt SYSTEM PUBLIC ${CUBLASLT_INCLUDE_DIR})
    target_link_libraries(fake_cublasLt PRIVATE fake_cudart)
    # The products must keep up with their modelled rate in every build. Their ranges are checked before they run.
    set_source_files_properties(cublas/arithmetic.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all"
                                                                 SKIP_UNITY_BUILD_INCLUSION ON)
    add_dependencies(fake_gpu fake_cublasLt)
else()
    message(WARNING "cublasLt.h was not found, so there is no stand-in for cuBLAS, and the tests of burn_test on "
                    "stand-in GPUs will fail. Install the toolkit's cuBLAS headers.")
endif()

# The tests below test the stand-ins, not the product, and they are slow to compile.
if(ROLLCALL_SANITIZE)
    return()
endif()

add_executable(fake_gpu_tests capture_test.cpp choice_test.cpp clock_test.cpp communicator_test.cpp cuda_test.cpp
                              graph_test.cpp nccl_data_test.cpp nccl_failure_test.cpp plugin_test.cpp
                              registration_test.cpp threads_test.cpp traffic_test.cpp)
if(TARGET fake_cublasLt)
    target_sources(fake_gpu_tests PRIVATE cublas_test.cpp load_test.cpp)
    target_link_libraries(fake_gpu_tests PRIVATE fake_cublasLt)
endif()
# The kernels' archive is named as a file, because its target would bring the real libcudart with it.
add_dependencies(fake_gpu_tests rollcall_device_kernels)
target_link_libraries(fake_gpu_tests PRIVATE $<TARGET_FILE:rollcall_device_kernels> fake_nccl fake_cudart test_support
                                             GTest::gmock_main)
target_include_directories(fake_gpu_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
                                                  $<TARGET_PROPERTY:rollcall_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(fake_gpu_tests PRIVATE FAKE_GPU_LIBS="${PROJECT_BINARY_DIR}/fake_gpu"
                                                  FAKE_GPU_WRAPPER="${CMAKE_CURRENT_SOURCE_DIR}/with-fake-gpus")
# An RPATH is searched before a real toolkit on LD_LIBRARY_PATH. It must come before the one that conda puts in LDFLAGS.
string(PREPEND CMAKE_EXE_LINKER_FLAGS "'-Wl,-rpath,${PROJECT_BINARY_DIR}/fake_gpu' ")
target_link_options(fake_gpu_tests PRIVATE -Wl,--disable-new-dtags)
# The version lets the tests of fp8 and alltoall pass with an older header.
gtest_discover_tests(fake_gpu_tests TEST_PREFIX fake_gpu. DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS fake_gpu TIMEOUT 120 ENVIRONMENT FAKE_NCCL_VERSION=22809
                                ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:)
