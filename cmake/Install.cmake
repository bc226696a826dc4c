# What is shipped: the target `product` builds it without the tests, and `cmake --install` copies it.

include(GNUInstallDirs)

get_property(shipped GLOBAL PROPERTY ROLLCALL_PROGRAMS_IN_bin)
list(APPEND shipped rollcall rollcall_shared)
get_property(compatible GLOBAL PROPERTY ROLLCALL_PROGRAMS_IN_compat)

add_custom_target(product)
add_dependencies(product ${shipped} ${compatible} nccl-tuner-rollcall manual)

# The programs with nccl-tests' names go in a folder that is not on the PATH, so that they do not hide the originals.
set(compat_folder ${CMAKE_INSTALL_LIBEXECDIR}/rollcall/compat)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH compat_to_lib ${CMAKE_INSTALL_FULL_LIBEXECDIR}/rollcall/compat ${CMAKE_INSTALL_FULL_LIBDIR})
set(runpath $ORIGIN/../lib $ORIGIN/${bin_to_lib})
# libnccl is loaded at run time, so its folder is not on the link path.
foreach(folder lib lib64)
    if(NOT "$ENV{NCCL_HOME}" STREQUAL "" AND EXISTS $ENV{NCCL_HOME}/${folder}/libnccl.so.2)
        list(APPEND runpath $ENV{NCCL_HOME}/${folder})
    endif()
endforeach()
# The link path keeps an installed program on the MPI and CUDA that it was built with. The build tree has the same
# RUNPATH, or CMake would pad its own with empty entries, which the loader reads as the current folder.
set_target_properties(${shipped} PROPERTIES
    INSTALL_RPATH "${runpath}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(${compatible} PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/${compat_to_lib}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS ${shipped})
install(TARGETS nccl-tuner-rollcall LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS ${compatible} DESTINATION ${compat_folder})
list(TRANSFORM compatible REPLACE ".+" "${PROJECT_BINARY_DIR}/compat/\\0_mpi" OUTPUT_VARIABLE aliases)
install(FILES ${aliases} DESTINATION ${compat_folder})
# The sources' own permissions follow the umask of whoever cloned them.
install(DIRECTORY jobs DESTINATION ${CMAKE_INSTALL_DATADIR}/rollcall REGEX "[.](sh|sbatch)$"
        PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
# The pages keep their relative paths, so that their links work.
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/rollcall)
foreach(page README.md CHANGELOG.md CONTRIBUTING.md jobs/profiles/README.md
             tests/cluster/README.md tests/docs/README.md tests/fake_gpu/README.md tests/fake_gpu/machines/README.md)
    get_filename_component(folder ${page} DIRECTORY)
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/rollcall/${folder})
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/manual/man1 TYPE MAN OPTIONAL)
install(DIRECTORY ${PROJECT_BINARY_DIR}/manual/completions DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion OPTIONAL)
install(FILES packaging/modulefile DESTINATION share/modulefiles/rollcall RENAME ${PROJECT_VERSION})

# The scripts read these values with build_fact.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/build-facts.txt CONTENT [[
version=@PROJECT_VERSION@
cuda=@ROLLCALL_HAVE_CUDA@
mpiexec=@MPIEXEC_EXECUTABLE@
]] @ONLY)
