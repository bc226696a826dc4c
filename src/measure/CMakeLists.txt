rollcall_folder(measure SOURCES check.cpp memory_fit.cpp meter.cpp plan.cpp sizes.cpp PUBLIC rollcall_backends rollcall_judge)
