rollcall_folder(support SOURCES command.cpp scratch.cpp PUBLIC rollcall_core GTest::gmock)
add_library(test_support ALIAS rollcall_support)

add_library(made_up_check STATIC EXCLUDE_FROM_ALL made_up_check.cpp)
target_include_directories(made_up_check PUBLIC ..)
target_link_libraries(made_up_check PUBLIC rollcall_core)

add_library(made_up_dump STATIC EXCLUDE_FROM_ALL made_up_dump.cpp)
target_include_directories(made_up_dump PUBLIC ..)
target_link_libraries(made_up_dump PUBLIC rollcall_job_logs_dumps)

add_library(sleeping_yield MODULE sleeping_yield.c)
# It is also loaded into shells and launchers, so it must not link the sanitizers.
set_target_properties(sleeping_yield PROPERTIES LINK_OPTIONS "")

# Test code takes longer to compile than to run. UBSan doubles the compile time, so test code has only ASan. The product
# and the stand-ins have both.
target_compile_options(rollcall_support INTERFACE -Og)
if(ROLLCALL_SANITIZE)
    target_compile_options(rollcall_support INTERFACE -fno-sanitize=undefined)

    add_library(keep_loaded OBJECT keep_loaded.c)
    get_property(programs GLOBAL PROPERTY ROLLCALL_PROGRAMS_IN_bin)
    get_property(compatible GLOBAL PROPERTY ROLLCALL_PROGRAMS_IN_compat)
    foreach(program IN LISTS programs compatible)
        target_link_libraries(${program} PRIVATE keep_loaded)
    endforeach()
endif()
