# The man pages, the shell completion and the option reference are written by a program that links the programs' own
# tables of flags. It is not shipped.
if(CMAKE_CROSSCOMPILING OR ROLLCALL_SANITIZE)
    add_custom_target(manual)
    return()
endif()

add_executable(write_manual completion.cpp main.cpp man_page.cpp reference.cpp topics.cpp)
target_link_libraries(write_manual PRIVATE rollcall_programs rollcall_apps_rollcall)

set(folder ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${folder}/options.md
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}
    COMMAND write_manual ${folder}
    DEPENDS write_manual VERBATIM)
add_custom_target(manual ALL DEPENDS ${folder}/options.md)
