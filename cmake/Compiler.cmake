# Language level, warnings, sanitizers and where outputs go.

# Only the loops over test data need speed, and kernels/ sets a higher level for them.
string(REPLACE -O3 -O1 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Every preset but dev joins each target's sources into one file, so private names must differ within a folder.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
    set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

# Designated initialisers leave members out on purpose.
set(cxx_options -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    list(APPEND cxx_options -Wno-restrict) # GCC 12 raises it falsely inside std::string
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    # In a unity build, Clang reports that a source shadows the private names of the source before it. It also warns
    # about deprecated functions that libstdc++ 12 itself calls.
    list(APPEND cxx_options -Wno-shadow -Wno-deprecated-declarations)
endif()
if(ROLLCALL_WERROR)
    list(APPEND cxx_options -Werror)
endif()
if(ROLLCALL_SANITIZE)
    list(APPEND cxx_options -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
    # Sanitized objects are large, and lld links them much faster than the default linker.
    include(CheckLinkerFlag)
    check_linker_flag(CXX -fuse-ld=lld ROLLCALL_HAVE_LLD)
    if(ROLLCALL_HAVE_LLD)
        add_link_options(-fuse-ld=lld)
    endif()
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        # ASan's checks compile faster as function calls than inline.
        list(APPEND cxx_options --param=asan-instrumentation-with-call-threshold=0)
    endif()
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

# RUNPATH rather than RPATH, so that LD_LIBRARY_PATH (from an environment module, for example) is searched first.
add_link_options(LINKER:--enable-new-dtags)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
