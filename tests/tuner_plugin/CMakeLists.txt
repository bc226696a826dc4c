# The test replaces malloc, so it cannot be sanitized. tests/unit/tuning runs the plugin's parser with the sanitizers.
add_executable(tuner_plugin_tests plugin_test.cpp)
target_compile_options(tuner_plugin_tests PRIVATE -O0 -fno-sanitize=all)
target_compile_definitions(tuner_plugin_tests PRIVATE ROLLCALL_PLUGIN="$<TARGET_FILE:nccl-tuner-rollcall>")
set_target_properties(tuner_plugin_tests PROPERTIES LINK_OPTIONS "" ENABLE_EXPORTS ON)
target_link_libraries(tuner_plugin_tests PRIVATE GTest::gmock_main ${CMAKE_DL_LIBS})
add_dependencies(tuner_plugin_tests nccl-tuner-rollcall)

add_test(NAME tuner_plugin.calls COMMAND tuner_plugin_tests)
add_test(NAME tuner_plugin.linkage
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/linkage_test.sh $<TARGET_FILE:nccl-tuner-rollcall>)
set_tests_properties(tuner_plugin.calls tuner_plugin.linkage PROPERTIES LABELS system TIMEOUT 120)
