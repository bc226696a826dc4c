set(here ${CMAKE_CURRENT_SOURCE_DIR})

function(add_cluster_test name script)
    add_test(NAME cluster.${name} COMMAND ${here}/${script} ${PROJECT_BINARY_DIR} ${ARGN})
    # These tests check time limits, so no other test may compete for the cores.
    set_tests_properties(cluster.${name} PROPERTIES
        LABELS cluster RESOURCE_LOCK cluster RUN_SERIAL ON SKIP_RETURN_CODE 77 TIMEOUT 300
        ENVIRONMENT_MODIFICATION ${preload_sleeping_yield})
    if(NOT script STREQUAL fixture.sh)
        set_tests_properties(cluster.${name} PROPERTIES FIXTURES_REQUIRED cluster)
    endif()
endfunction()

add_cluster_test(up fixture.sh up)
add_cluster_test(down fixture.sh down)
set_tests_properties(cluster.up PROPERTIES FIXTURES_SETUP cluster)
set_tests_properties(cluster.down PROPERTIES FIXTURES_CLEANUP cluster)

foreach(group launch hosts jobs run recover matrix fabric check gate)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${group}_test.sh)
    file(STRINGS ${group}_test.sh definitions REGEX "^test_[a-z0-9_]+\\(\\)")
    foreach(definition IN LISTS definitions)
        string(REGEX REPLACE "^test_([a-z0-9_]+).*" "\\1" name "${definition}")
        add_cluster_test(${group}.${name} ${group}_test.sh test_${name})
    endforeach()
endforeach()

# These cases give each fault both back ends, several launchers and two faulty ranks.
# README.md shows how to run every combination.
foreach(case
        stop.0.nccl.srun    stop.3.nccl.mpirun     stop.0.mpi.mpirun  stop.3.mpi.pmix
        kill.0.nccl.mpirun  kill.3.nccl.srun_hosts kill.0.mpi.pmix    kill.3.mpi.mpirun
        cut.0.nccl.pmix     cut.3.nccl.srun        cut.0.mpi.mpirun   cut.3.mpi.pmix)
    string(REPLACE . ";" arguments ${case})
    add_cluster_test(hang.${case} hang_test.sh ${arguments})
endforeach()
