# A program for each folder here, from all of its sources, linked to the product's folder of the same path.
file(GLOB_RECURSE folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(TRANSFORM folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES folders)

# The tests directly in report/ follow a record through all of the report's folders.
add_library(rollcall_report INTERFACE)
target_link_libraries(rollcall_report INTERFACE rollcall_report_export rollcall_report_page rollcall_report_terminal)

foreach(folder IN LISTS folders)
    string(MAKE_C_IDENTIFIER ${folder} name)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(${name}_unit_tests ${sources})
    target_link_libraries(${name}_unit_tests PRIVATE rollcall_${name} test_support rapidcheck GTest::gmock_main)
    gtest_discover_tests(${name}_unit_tests TEST_PREFIX unit.${name}. DISCOVERY_MODE PRE_TEST
                         PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

target_compile_definitions(login_agent_unit_tests PRIVATE ROLLCALL_SOURCE="${PROJECT_SOURCE_DIR}")
target_compile_definitions(login_matrix_unit_tests PRIVATE ROLLCALL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(login_matrix_unit_tests PRIVATE rollcall_programs_preflight rollcall_store)
target_link_libraries(programs_fabric_search_unit_tests PRIVATE rollcall_simulator)
