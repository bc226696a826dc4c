add_executable(rollcall choose_run.cpp grid.cpp list.cpp main.cpp recover.cpp show.cpp)
target_link_libraries(rollcall PRIVATE rollcall_collectives rollcall_report rollcall_store CLI11::CLI11)
set_target_properties(rollcall PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
