add_test(NAME jobs.gate_templates COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gate_test.sh)
set_tests_properties(jobs.gate_templates PROPERTIES LABELS jobs TIMEOUT 120)
