add_test(NAME browser.report COMMAND ${ROLLCALL_H5PY_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_page.py -v)
add_test(NAME browser.faults COMMAND ${ROLLCALL_H5PY_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_faults.py -v)
set(settings ROLLCALL_BIN=${PROJECT_BINARY_DIR}/bin FAKE_GPU_LIBS=${PROJECT_BINARY_DIR}/fake_gpu
             PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/reader)
set_tests_properties(browser.report browser.faults PROPERTIES LABELS browser TIMEOUT 600 COST 25 SKIP_RETURN_CODE 77
                     ENVIRONMENT "${settings}")
