rollcall_folder(launch SOURCES backend_choice.cpp dealing.cpp relaunch.cpp task.cpp PUBLIC rollcall_core)
