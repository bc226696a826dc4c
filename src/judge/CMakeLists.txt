rollcall_folder(judge SOURCES corruption.cpp limits.cpp PUBLIC rollcall_core)
