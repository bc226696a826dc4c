rollcall_folder(programs/preflight PUBLIC rollcall_runner rollcall_vendors
                PRIVATE rollcall_programs_sweep ZLIB::ZLIB ${CMAKE_DL_LIBS})
