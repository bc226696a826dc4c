find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

foreach(folder support fake_gpu unit system reader bundle setup cluster bench)
    add_subdirectory(${folder})
endforeach()
