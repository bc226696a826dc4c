# The subcommands, in the order of --help. Each is the function NAME_command in the file NAME.cpp here.
set(subcommands check run matrix hosts list show history report compare accept export import logs recover agent)
list(TRANSFORM subcommands APPEND "_command()" OUTPUT_VARIABLE commands)
list(JOIN commands "," commands)
set_source_files_properties(commands.cpp PROPERTIES COMPILE_DEFINITIONS "ROLLCALL_COMMANDS=${commands}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
rollcall_folder(apps/rollcall SOURCES ${sources}
    PUBLIC rollcall_system
    PRIVATE rollcall_collectives rollcall_compare rollcall_importer rollcall_job_logs rollcall_login_check
            rollcall_login_results rollcall_report_export rollcall_report_page rollcall_report_terminal)

add_executable(rollcall main.cpp)
target_link_libraries(rollcall PRIVATE rollcall_apps_rollcall rollcall_core rollcall_login_check_gate CLI11::CLI11)
set_target_properties(rollcall PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
