add_test(NAME browser.report COMMAND ${ROLLCALL_H5PY_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_page.py -v)
set_tests_properties(browser.report PROPERTIES LABELS browser TIMEOUT 300 COST 25 SKIP_RETURN_CODE 77 ENVIRONMENT
                     "ROLLCALL_BIN=${PROJECT_BINARY_DIR}/bin;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/reader")
