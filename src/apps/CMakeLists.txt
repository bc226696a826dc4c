add_subdirectory(collective)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/rollcall/CMakeLists.txt)
    add_subdirectory(rollcall)
endif()
