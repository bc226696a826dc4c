rollcall_folder(launch
    SOURCES backend_choice.cpp dealing.cpp host_list.cpp launcher.cpp meeting.cpp relaunch.cpp task.cpp
    PUBLIC rollcall_core)
