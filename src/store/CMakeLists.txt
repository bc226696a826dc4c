rollcall_folder(store
    SOURCES append.cpp cell_types.cpp destination.cpp erase.cpp handle.cpp heartbeat.cpp lock.cpp log_format.cpp
            owner.cpp posix.cpp results_file.cpp results_reader.cpp row_log.cpp run_writer.cpp schema.cpp table.cpp
    PUBLIC rollcall_core
    PRIVATE HDF5::HDF5 Threads::Threads ZLIB::ZLIB)
