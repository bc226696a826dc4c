rollcall_folder(collective
    SOURCES command_line.cpp options.cpp recorder.cpp roster.cpp sweep.cpp test_run.cpp
    PUBLIC rollcall_measure rollcall_report rollcall_store
    PRIVATE CLI11::CLI11)

# The programs share one library, or each would carry the kernels for every GPU architecture.
add_library(rollcall_shared SHARED entry.cpp)
target_link_libraries(rollcall_shared PRIVATE rollcall_collective)
target_link_options(rollcall_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(rollcall_shared PROPERTIES OUTPUT_NAME rollcall LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

foreach(name IN LISTS ROLLCALL_COLLECTIVES)
    add_executable(${name}_test main.cpp)
    target_compile_definitions(${name}_test PRIVATE ROLLCALL_COLLECTIVE="${name}")
    target_link_libraries(${name}_test PRIVATE rollcall_shared)
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    set_property(GLOBAL APPEND PROPERTY ROLLCALL_PROGRAMS ${name}_test)
endforeach()
