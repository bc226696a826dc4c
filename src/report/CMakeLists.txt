rollcall_folder(report SOURCES csv.cpp table.cpp PUBLIC rollcall_core)
