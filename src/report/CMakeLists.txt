rollcall_folder(report SOURCES csv.cpp json.cpp json_file.cpp new_file.cpp summary.cpp table.cpp PUBLIC rollcall_core)
