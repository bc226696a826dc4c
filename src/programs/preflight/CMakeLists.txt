rollcall_folder(programs/preflight PUBLIC rollcall_runner
                PRIVATE rollcall_programs_sweep rollcall_vendors_nvidia ZLIB::ZLIB ${CMAKE_DL_LIBS})
