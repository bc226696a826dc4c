# rollcall_include_root(TARGET SCOPE PATH)
#
# Makes the current folder's headers reachable as "PATH/file.hpp", through an include root that holds nothing else.
function(rollcall_include_root target scope path)
    set(root ${PROJECT_BINARY_DIR}/include/${target})
    get_filename_component(parent ${root}/${path} DIRECTORY)
    file(MAKE_DIRECTORY ${parent})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${path} SYMBOLIC)
    target_include_directories(${target} ${scope} ${root})
endfunction()

# rollcall_folder(PATH [SOURCES file...] [PUBLIC target...] [PRIVATE target...])
#
# Makes the current folder a static library: login/hosts becomes rollcall_login_hosts. A folder cannot include the
# headers of one that it does not link. Without SOURCES the library takes every .cpp file in the folder.
function(rollcall_folder path)
    cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "SOURCES;PUBLIC;PRIVATE")
    if(NOT folder_SOURCES)
        file(GLOB folder_SOURCES CONFIGURE_DEPENDS *.cpp)
    endif()
    string(MAKE_C_IDENTIFIER rollcall_${path} target)
    add_library(${target} STATIC ${folder_SOURCES})
    rollcall_include_root(${target} PUBLIC ${path})
    target_link_libraries(${target} PUBLIC ${folder_PUBLIC} PRIVATE ${folder_PRIVATE})
endfunction()
