add_test(NAME setup.scripts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/setup_test.sh)
set_tests_properties(setup.scripts PROPERTIES LABELS setup TIMEOUT 120)
