# The first python3 on the PATH is often not the one that the system's h5py was installed for.
if(NOT ROLLCALL_H5PY_PYTHON)
    string(REPLACE ":" ";" folders "$ENV{PATH}:/usr/bin")
    foreach(folder IN LISTS folders)
        execute_process(COMMAND ${folder}/python3 -c "import h5py" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
        if(failed EQUAL 0)
            set(ROLLCALL_H5PY_PYTHON ${folder}/python3 CACHE FILEPATH "A Python that imports h5py" FORCE)
            break()
        endif()
    endforeach()
endif()
if(NOT ROLLCALL_H5PY_PYTHON)
    message(FATAL_ERROR "The tests need a python3 that imports h5py. Install python3-h5py, or set ROLLCALL_H5PY_PYTHON.")
endif()

add_executable(store_jobs store_jobs.cpp)
target_link_libraries(store_jobs PRIVATE rollcall_store)
add_executable(store_check store_check.cpp)
target_link_libraries(store_check PRIVATE made_up_check rollcall_store)

file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
    string(REGEX REPLACE "^test_(.*)\\.py$" "reader.\\1" name ${module})
    add_test(NAME ${name} COMMAND ${ROLLCALL_H5PY_PYTHON} -B -m unittest -v ${module}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES LABELS reader TIMEOUT 600 COST 15
        ENVIRONMENT "ROLLCALL_BIN=${PROJECT_BINARY_DIR}/bin;MPIEXEC=${MPIEXEC_EXECUTABLE};OMPI_MCA_mpi_yield_when_idle=1"
        ENVIRONMENT_MODIFICATION ${preload_sleeping_yield})
endforeach()
