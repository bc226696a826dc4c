rollcall_folder(programs/fabric/search PUBLIC rollcall_core rollcall_system)
