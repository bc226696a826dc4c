rollcall_folder(layout PUBLIC rollcall_core)
