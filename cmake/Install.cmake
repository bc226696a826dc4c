# What is shipped: the target `product` builds it without the tests, and `cmake --install` copies it.

include(GNUInstallDirs)

get_property(shipped GLOBAL PROPERTY ROLLCALL_PROGRAMS)
list(APPEND shipped rollcall rollcall_shared)
list(REMOVE_DUPLICATES shipped)

add_custom_target(product)
add_dependencies(product ${shipped})

# The link path keeps an installed program on the MPI and CUDA that it was built with.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET ${shipped} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_property(TARGET ${shipped} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS ${shipped})
install(DIRECTORY jobs DESTINATION ${CMAKE_INSTALL_DATADIR}/rollcall USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/rollcall)

# What the scripts need to know of this build.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/build-facts.txt CONTENT [[
version=@PROJECT_VERSION@
cuda=@ROLLCALL_HAVE_CUDA@
mpiexec=@MPIEXEC_EXECUTABLE@
]] @ONLY)
