# It is loaded into other people's jobs, so it links none of Rollcall's libraries, and is never sanitized.
add_library(nccl-tuner-rollcall MODULE tuner_plugin.cpp ${PROJECT_SOURCE_DIR}/src/tuning/rule.cpp)
target_include_directories(nccl-tuner-rollcall PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(nccl-tuner-rollcall PRIVATE -O2 -fno-exceptions -fno-rtti -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
# NCCL closes a plugin with the last communicator. With nodelete it keeps the lines that it has read.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(nccl-tuner-rollcall PROPERTIES
    LINK_OPTIONS "LINKER:--as-needed;LINKER:-z,nodelete;LINKER:-z,defs;LINKER:--version-script=${exports}"
    LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
