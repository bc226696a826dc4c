rollcall_folder(judge SOURCES blame.cpp corruption.cpp limits.cpp roll_call.cpp PUBLIC rollcall_core)
