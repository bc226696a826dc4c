find_package(benchmark QUIET)
if(benchmark_FOUND)
    add_executable(kernel_bench EXCLUDE_FROM_ALL kernel_bench.cpp scoreboard.cpp)
    target_link_libraries(kernel_bench PRIVATE rollcall_kernels benchmark::benchmark)
endif()

add_executable(store_bench EXCLUDE_FROM_ALL store_bench.cpp scoreboard.cpp)
target_link_libraries(store_bench PRIVATE rollcall_store)

add_executable(history_bench EXCLUDE_FROM_ALL history_bench.cpp child_cost.cpp scoreboard.cpp)
target_link_libraries(history_bench PRIVATE made_up_check rollcall_store)

add_executable(logs_bench EXCLUDE_FROM_ALL logs_bench.cpp child_cost.cpp scoreboard.cpp)
target_link_libraries(logs_bench PRIVATE made_up_dump)

# On the stand-in a ratio means nothing, so these show only that the program gets as far as it should.
function(gpu_bench_test name expected)
    add_test(NAME system.GpuKernelBench.${name}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/fake_gpu/with-fake-gpus ${ARGN})
    set_tests_properties(system.GpuKernelBench.${name} PROPERTIES LABELS system PASS_REGULAR_EXPRESSION "${expected}"
                         ENVIRONMENT FAKE_GPU_LIBS=${PROJECT_BINARY_DIR}/fake_gpu
                         ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:)
endfunction()

if(ROLLCALL_HAVE_CUDA)
    set(program $<TARGET_FILE:gpu_kernel_bench>)
    gpu_bench_test(MeasuresEveryTypeAndOp "f8e5m2 +mulsum[ .0-9]+\nworst: " ${program} --size 1K --misaligned --only kernels)
    gpu_bench_test(SaysWhenThereIsNoGpu "^error: opening the first GPU failed" --gpus 0 ${program})
    gpu_bench_test(RefusesATinySize "^error: --size must be at least 1K" ${program} --size 8)
    gpu_bench_test(RefusesAnUnknownPart "^error: --only takes kernels or products" ${program} --only=both)

    set(products ${program} --only products --rounds 1)
    set(row " +[0-9x]+[ .0-9e-]+\n")
    set(end "# In each of these types, a bit that was flipped on purpose was found.\nworst: ")
    # The stand-in aborts if these variables reach cuBLAS.
    gpu_bench_test(MeasuresTheProductsOfEveryTypeOnItsOwnUnits
                   "\nbf16${row}fp16${row}tf32${row}fp32${row}fp64${row}int8${row}fp8${row}${end}"
                   env NVIDIA_TF32_OVERRIDE=0 CUBLAS_EMULATE_SINGLE_PRECISION=1 CUBLAS_EMULATE_DOUBLE_PRECISION=1 ${products})
    set(none " +this GPU has no units for it\n")
    gpu_bench_test(LeavesOutTheTypesThatAGpuLacks
                   "\nbf16${none}fp16${row}tf32${none}fp32${row}fp64${row}int8${none}fp8${none}${end}"
                   env FAKE_GPU_CAPABILITY=70 ${products})
    gpu_bench_test(FailsIfCublasRefusesATypeThatTheGpuHas "error: cuBLAS [.0-9]+ has no algorithm for bf16 products"
                   env FAKE_GEMM_UNSUPPORTED=bf16 ${products})
    gpu_bench_test(FailsOnAWrongProduct "error: a product in bf16 was wrong" env FAKE_GEMM_FAULT=flip ${products})
endif()

add_executable(made_up_results EXCLUDE_FROM_ALL made_up_results.cpp)
target_link_libraries(made_up_results PRIVATE rollcall_store)

add_executable(fabric_bench EXCLUDE_FROM_ALL fabric_bench.cpp)
target_link_libraries(fabric_bench PRIVATE rollcall_simulator)

add_executable(group_bench EXCLUDE_FROM_ALL group_bench.cpp)
target_link_libraries(group_bench PRIVATE rollcall_simulator)

add_executable(burn_bench EXCLUDE_FROM_ALL burn_bench.cpp)
target_link_libraries(burn_bench PRIVATE rollcall_simulator rollcall_programs_burn_judge)

add_executable(hang_bench EXCLUDE_FROM_ALL hang_bench.cpp)
target_include_directories(hang_bench PRIVATE ..)
target_link_libraries(hang_bench PRIVATE rollcall_simulator)

add_executable(tuning_bench EXCLUDE_FROM_ALL tuning_bench.cpp)
target_link_libraries(tuning_bench PRIVATE rollcall_simulator)

add_executable(scale_bench EXCLUDE_FROM_ALL scale_bench.cpp scale_stages.cpp heap_meter.cpp made_up_job.cpp scoreboard.cpp)
target_link_libraries(scale_bench PRIVATE rollcall_programs rollcall_compare rollcall_report_export rollcall_store)

add_executable(compare_rates EXCLUDE_FROM_ALL compare_rates.cpp)
target_link_libraries(compare_rates PRIVATE rollcall_compare rollcall_store)
