rollcall_folder(job
    SOURCES addresses.cpp assembly.cpp canvass.cpp crew.cpp dispatcher.cpp in_tray.cpp
            mpi_check.cpp mpi_job.cpp net.cpp side_channel.cpp suspension.cpp
            tcp_job.cpp watchdog.cpp
    PUBLIC rollcall_judge rollcall_launch Threads::Threads
    PRIVATE MPI::MPI_C asio_headers rt)
target_compile_definitions(rollcall_job PRIVATE ASIO_NO_DEPRECATED)
