rollcall_folder(login/hosts PUBLIC rollcall_core PRIVATE rollcall_system)
