rollcall_folder(compare PUBLIC rollcall_core)
