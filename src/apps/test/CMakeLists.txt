# The programs share one library, or each would carry the kernels for every GPU architecture.
add_library(rollcall_shared SHARED entry.cpp)
target_link_libraries(rollcall_shared PRIVATE rollcall_programs rollcall_exports)
rollcall_include_root(rollcall_shared PRIVATE apps/test)
target_link_options(rollcall_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(rollcall_shared PROPERTIES OUTPUT_NAME rollcall
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

function(test_program program test folder)
    add_executable(${program} main.cpp)
    target_compile_definitions(${program} PRIVATE ROLLCALL_TEST="${test}" ROLLCALL_PROGRAM="${program}")
    target_link_libraries(${program} PRIVATE rollcall_shared)
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    set_property(GLOBAL APPEND PROPERTY ROLLCALL_PROGRAMS_IN_${folder} ${program})
endfunction()

foreach(name IN LISTS ROLLCALL_DIAGNOSTICS)
    test_program(${name}_test ${name} bin)
endforeach()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/compat)
foreach(name IN LISTS ROLLCALL_COLLECTIVES)
    test_program(${name}_test ${name} bin)

    # nccl-tests writes all_reduce, all_gather and reduce_scatter, but alltoall and sendrecv.
    string(REGEX REPLACE "^(all|reduce)(reduce|gather|scatter)$" "\\1_\\2" spelling ${name})
    test_program(${spelling}_perf ${name} compat)
    file(CREATE_LINK ${spelling}_perf ${PROJECT_BINARY_DIR}/compat/${spelling}_perf_mpi SYMBOLIC)
endforeach()
