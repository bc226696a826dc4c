rollcall_folder(judge SOURCES corruption.cpp limits.cpp roll_call.cpp PUBLIC rollcall_core)
