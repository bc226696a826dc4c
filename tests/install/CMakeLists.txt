add_test(NAME install.installations COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(install.installations PROPERTIES LABELS install SKIP_RETURN_CODE 77 TIMEOUT 300 COST 35)

add_test(NAME install.option_reference_is_current
         COMMAND diff -u ${PROJECT_SOURCE_DIR}/docs/options.md ${PROJECT_BINARY_DIR}/manual/options.md)
set_tests_properties(install.option_reference_is_current PROPERTIES LABELS install)
