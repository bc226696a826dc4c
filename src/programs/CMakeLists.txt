# The table of test programs other than the collectives, which src/collectives lists. The line for NAME builds the
# folder NAME here into the program NAME_test. The folder's program.hpp must declare `Program NAME_program()`.
set(diagnostics
    preflight  "Checks each host's GPUs, network and limits, then verifies a small allreduce."
    burn       "Verifies each GPU's arithmetic, memory and collectives under full load."
    commgroups "Creates a parallel layout's communicators, and verifies and times each."
    replay     "Replays the calls of a training job's step, and verifies and times each."
    fabric     "Finds the GPU, NIC, host or link that is slow, hangs or corrupts data.")

add_subdirectory(groups)
add_subdirectory(sweep)
add_library(rollcall_programs INTERFACE)
target_link_libraries(rollcall_programs INTERFACE rollcall_programs_sweep)

foreach(list names constants all_constants includes all_programs)
    set(${list} "")
endforeach()
while(diagnostics)
    list(POP_FRONT diagnostics name summary)
    add_subdirectory(${name})
    target_link_libraries(rollcall_programs INTERFACE rollcall_programs_${name})
    list(APPEND names ${name})
    string(APPEND constants "constexpr Diagnostic ${name}_diagnostic{\"${name}\", \"${summary}\"};\n")
    string(APPEND all_constants "${name}_diagnostic, ")
    string(APPEND includes "#include \"programs/${name}/program.hpp\"\n")
    string(APPEND all_programs "${name}_program(), ")
endwhile()
set(ROLLCALL_DIAGNOSTICS ${names} PARENT_SCOPE)

# The headers are written at configure time, so that clang-tidy finds them in a tree that was never built. The names
# and summaries go to core, because the login node's tool needs them and links none of the programs.
set(root ${PROJECT_BINARY_DIR}/include/generated)
configure_file(diagnostics.hpp.in ${root}/generated/diagnostics.hpp @ONLY)
configure_file(diagnostic_programs.hpp.in ${root}/generated/diagnostic_programs.hpp @ONLY)
target_include_directories(rollcall_core PUBLIC ${root})
