add_test(NAME bundle.selfcheck COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(bundle.selfcheck PROPERTIES LABELS bundle SKIP_RETURN_CODE 77 TIMEOUT 900 COST 100
                     ENVIRONMENT_MODIFICATION ${preload_sleeping_yield})

add_test(NAME bundle.selfcheck_verdicts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/verdicts_test.sh)
set_tests_properties(bundle.selfcheck_verdicts PROPERTIES LABELS bundle TIMEOUT 120)
