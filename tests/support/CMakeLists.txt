rollcall_folder(support SOURCES command.cpp scratch.cpp PUBLIC rollcall_core GTest::gmock)
add_library(test_support ALIAS rollcall_support)
