rollcall_folder(measure
    SOURCES bench.cpp check.cpp memory_fit.cpp meter.cpp plan.cpp rows.cpp sizes.cpp timed_loop.cpp
    PUBLIC rollcall_backends rollcall_judge)
