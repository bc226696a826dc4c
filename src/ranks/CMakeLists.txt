rollcall_folder(ranks PUBLIC rollcall_core PRIVATE rollcall_system rollcall_tuning hwloc_library ${CMAKE_DL_LIBS})
